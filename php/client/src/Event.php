<?php

declare(strict_types=1);

namespace Runctl;

/** Something that happened in a run. */
final class Event
{
    /** @param array<string, mixed> $metadata */
    public function __construct(
        public readonly string $id,
        public readonly string $type,
        public readonly string $message,
        public readonly array $metadata,
        public readonly \DateTimeImmutable $createdAt,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['id'],
            $data['type'],
            $data['message'] ?? '',
            $data['metadata'] ?? [],
            new \DateTimeImmutable($data['created_at']),
        );
    }
}
