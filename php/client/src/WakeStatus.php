<?php

declare(strict_types=1);

namespace Runctl;

/** How many woken jobs may run and do run, and the sites whose wakes fail. */
final class WakeStatus
{
    /** @param list<WakeFailure> $failures */
    public function __construct(
        public readonly int $limit,
        public readonly int $running,
        public readonly array $failures,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self($data['limit'], $data['running'], array_map(WakeFailure::fromArray(...), $data['failures']));
    }
}
