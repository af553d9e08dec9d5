<?php

declare(strict_types=1);

namespace Runctl;

/** Unwinds a message handler when its run is cancelled. The client catches it, so a handler must let it pass. */
final class RunCancelled extends \Exception
{
    public function __construct(string $message = 'The run was cancelled.', int $code = 0, ?\Throwable $previous = null)
    {
        parent::__construct($message, $code, $previous);
    }
}
