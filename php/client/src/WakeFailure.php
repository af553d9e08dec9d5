<?php

declare(strict_types=1);

namespace Runctl;

/** A site's last wake that led to no take. */
final class WakeFailure
{
    public function __construct(
        public readonly int $site,
        public readonly \DateTimeImmutable $at,
        public readonly string $cause,
        public readonly int $inARow,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self($data['site'], new \DateTimeImmutable($data['at']), $data['cause'], $data['in_a_row']);
    }
}
