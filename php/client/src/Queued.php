<?php

declare(strict_types=1);

namespace Runctl;

/** The receipt for a queued message. */
final class Queued
{
    /**
     * @param int $position From 1.
     * @param bool $runActive If false, the message waits for a take, or for a run that you start.
     */
    public function __construct(
        public readonly string $queuedMessageId,
        public readonly string $sessionId,
        public readonly string $runId,
        public readonly int $position,
        public readonly bool $runActive,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['queued_message_id'],
            $data['session_id'],
            $data['run_id'],
            $data['position'],
            $data['run_active'],
        );
    }
}
