<?php

declare(strict_types=1);

namespace Runctl;

/** A lease that you were granted. */
final class Lease
{
    /** @param int|null $fence Greater for each grant of this name, so that a resource can refuse an earlier holder. */
    public function __construct(
        public readonly string $name,
        public readonly string $token,
        public readonly ?int $fence,
        public readonly \DateTimeImmutable $expiresAt,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['name'],
            $data['token'],
            $data['fence'] ?? null,
            new \DateTimeImmutable($data['expires_at']),
        );
    }
}
