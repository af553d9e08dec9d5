<?php

declare(strict_types=1);

namespace Runctl\Http;

/** The parts of an HTTP reply that the client reads. */
final class Response
{
    /** @param string $retryAfter The Retry-After header, or '' if there is none. */
    public function __construct(
        public readonly int $status,
        public readonly string $body,
        public readonly string $retryAfter = '',
    ) {
    }
}
