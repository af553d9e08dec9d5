<?php

declare(strict_types=1);

namespace Runctl;

/** Throw it from a handler to fail the job and choose when its next attempt starts. It counts as an attempt. */
class RetryAfter extends \RuntimeException
{
    /** The server's limit. */
    public const MAX_SECONDS = 3600;

    public readonly int $seconds;

    /** @param int $seconds Kept between 0 and an hour, so a provider's Retry-After can be passed as it is. */
    public function __construct(int $seconds, string $message = '', ?\Throwable $previous = null)
    {
        $this->seconds = max(0, min($seconds, self::MAX_SECONDS));
        $message = $message === '' ? "The handler asked to be tried again in $this->seconds s." : $message;
        parent::__construct($message, previous: $previous);
    }
}
