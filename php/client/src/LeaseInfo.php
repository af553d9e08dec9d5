<?php

declare(strict_types=1);

namespace Runctl;

/** A lease, as anyone may see it. */
final class LeaseInfo
{
    /** @param array<string, mixed> $metadata */
    public function __construct(
        public readonly string $name,
        public readonly LeaseStatus $status,
        public readonly string $holder,
        public readonly ?\DateTimeImmutable $expiresAt,
        public readonly ?int $fence,
        public readonly array $metadata,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['name'],
            LeaseStatus::from($data['status']),
            $data['holder'] ?? '',
            isset($data['expires_at']) ? new \DateTimeImmutable($data['expires_at']) : null,
            $data['fence'] ?? null,
            $data['metadata'] ?? [],
        );
    }
}
