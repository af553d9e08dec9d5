<?php

declare(strict_types=1);

namespace Runctl;

/** What a paused job asks, and of whom. Chat::resume() takes its id. */
final class Pause
{
    /** @param array<string, mixed> $request */
    public function __construct(
        public readonly string $id,
        public readonly array $request,
        public readonly Approver $approver = Approver::Owner,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self($data['id'], $data['request'] ?? [], Approver::from($data['approver'] ?? 'owner'));
    }
}
