<?php

declare(strict_types=1);

namespace Runctl\Http;

/**
 * JSON text that goes into a request as it is, so that `{}` and long numbers survive.
 *
 * @internal
 */
final class RawJson
{
    public function __construct(public readonly string $text)
    {
    }
}
