<?php

declare(strict_types=1);

namespace Runctl;

/** How many jobs wait for a worker, run, and wait for an answer. */
final class JobCounts
{
    public function __construct(
        public readonly int $ready,
        public readonly int $running,
        public readonly int $paused,
        public readonly float $oldestReadySeconds,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self($data['ready'], $data['running'], $data['paused'], $data['oldest_ready_seconds'] ?? 0);
    }
}
