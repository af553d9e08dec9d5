<?php

declare(strict_types=1);

namespace Runctl;

/** Throw it from a handler to fail the job and its message at once, when another attempt could not do better. */
class DoNotRetry extends \RuntimeException
{
    public function __construct(string $message = '', int $code = 0, ?\Throwable $previous = null)
    {
        parent::__construct($message === '' ? 'The handler asked not to be tried again.' : $message, $code, $previous);
    }
}
