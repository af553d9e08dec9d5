<?php

declare(strict_types=1);

namespace Runctl;

/** The request is malformed or too large; the message names the cause. */
final class InvalidRequestException extends RunctlException
{
    /** For a request that the client refuses to send. */
    public static function because(string $cause, ?\Throwable $previous = null): self
    {
        return new self($cause, 'invalid_request', previous: $previous);
    }
}
