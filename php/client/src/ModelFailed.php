<?php

declare(strict_types=1);

namespace Runctl;

/** A model call failed. The message is the provider's own, so keep it from browsers. */
final class ModelFailed extends StepFailed
{
    /**
     * @internal
     * @param int|null $status With $body, the provider's reply if there was one.
     */
    public function __construct(
        string $message,
        string $step,
        bool $retryable,
        ?int $retryAfterSeconds,
        public readonly ?int $status,
        public readonly mixed $body,
    ) {
        parent::__construct($message, $step, $retryable, $retryAfterSeconds);
    }
}
