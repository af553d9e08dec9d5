<?php

declare(strict_types=1);

namespace Runctl;

/** The messages that one claim took. */
final class Claim
{
    /**
     * @param list<Message> $messages Oldest first.
     * @param string|null $claimId Set if the messages must be acked.
     * @param int $queued How many still wait.
     * @param RunStatus|null $runStatus Set if the claim named a run.
     */
    public function __construct(
        public readonly string $sessionId,
        public readonly array $messages,
        public readonly ?string $claimId,
        public readonly int $queued,
        public readonly ?RunStatus $runStatus,
    ) {
    }

    /** @internal */
    public static function fromArray(string $sessionId, array $data): self
    {
        return new self(
            $sessionId,
            array_map(Message::fromArray(...), $data['messages']),
            $data['claim_id'] ?? null,
            $data['queued'],
            isset($data['run_status']) ? RunStatus::from($data['run_status']) : null,
        );
    }
}
