<?php

declare(strict_types=1);

namespace Runctl;

/** One owner's state in a session. */
final class Session
{
    /**
     * @param list<string> $activeRunIds
     * @param int $queued Messages that wait.
     * @param int $inFlight Messages that are claimed and not yet acked.
     * @param string|null $ownerType With $ownerKey, set in listings where the server knows the owner.
     * @param int $failed Messages that have failed.
     * @param int|null $site Set in listings, as are $workspace and $since where they apply.
     * @param string|null $cause In listings, what the session waits for, such as `silent`. $detail says it in words.
     * @param string|null $causeRunId The run that the cause is about. $messageId and $pause are that run's.
     */
    public function __construct(
        public readonly string $sessionId,
        public readonly ?string $latestRunId,
        public readonly array $activeRunIds,
        public readonly int $queued,
        public readonly int $inFlight,
        public readonly ?string $ownerType,
        public readonly ?string $ownerKey,
        public readonly int $failed = 0,
        public readonly ?int $site = null,
        public readonly ?string $workspace = null,
        public readonly ?\DateTimeImmutable $since = null,
        public readonly ?string $cause = null,
        public readonly ?string $detail = null,
        public readonly ?string $causeRunId = null,
        public readonly ?string $messageId = null,
        public readonly ?Pause $pause = null,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        [$ownerType, $ownerKey] = isset($data['owner']) ? explode(':', $data['owner'], 2) : [null, null];
        return new self(
            $data['session_id'],
            $data['latest_run_id'] ?? null,
            $data['active_run_ids'],
            $data['queued'],
            $data['in_flight'],
            $ownerType,
            $ownerKey,
            $data['failed'] ?? 0,
            $data['site'] ?? null,
            $data['workspace'] ?? null,
            isset($data['since']) ? new \DateTimeImmutable($data['since']) : null,
            $data['cause'] ?? null,
            $data['detail'] ?? null,
            $data['run']['run_id'] ?? null,
            $data['run']['message_id'] ?? null,
            isset($data['run']['pause']) ? Pause::fromArray($data['run']['pause']) : null,
        );
    }
}
