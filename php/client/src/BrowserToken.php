<?php

declare(strict_types=1);

namespace Runctl;

/** A browser's key to one session. */
final class BrowserToken
{
    public function __construct(
        public readonly string $token,
        public readonly \DateTimeImmutable $expiresAt,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['token'],
            new \DateTimeImmutable($data['expires_at']),
        );
    }
}
