<?php

declare(strict_types=1);

namespace Runctl;

/** A step threw, or was begun and never finished. Every pass that meets the step gets the same. */
class StepFailed extends \RuntimeException
{
    /**
     * @internal
     * @param string $step Its full name in the journal.
     * @param bool $retryable Whether running it again could help.
     * @param bool $outcomeUnknown Whether it is a once() that may or may not have had its effect.
     * @param \Throwable|null $previous What it threw. Only the pass that ran it has that, so decide nothing by it.
     */
    public function __construct(
        string $message,
        public readonly string $step,
        public readonly bool $retryable = false,
        public readonly ?int $retryAfterSeconds = null,
        public readonly bool $outcomeUnknown = false,
        ?\Throwable $previous = null,
    ) {
        parent::__construct($message, previous: $previous);
    }
}
