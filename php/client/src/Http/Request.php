<?php

declare(strict_types=1);

namespace Runctl\Http;

/** One HTTP request, ready to send. */
final class Request
{
    /** @param array<string, string> $headers */
    public function __construct(
        public readonly string $method,
        public readonly string $url,
        #[\SensitiveParameter] public readonly array $headers,
        public readonly ?string $body,
        public readonly float $timeout,
        public readonly bool $repeatable,
    ) {
    }
}
