<?php

declare(strict_types=1);

namespace Runctl;

/** A run, as it was when the call returned. */
final class Run
{
    /**
     * @param array<string, mixed> $metadata
     * @param bool $cancelled Whether a cancel was asked for.
     * @param int|null $queued How many messages wait; known after a start or a heartbeat.
     * @param string|null $claimToken The worker's secret. Keep it from browsers.
     * @param \DateTimeImmutable|null $deadlineAt When an active run ends unless it is heard from.
     * @param string|null $error What its worker gave as the cause of a failure. Keep it from browsers.
     * @param string|null $messageId With $attempt, set for a job.
     * @param Pause|null $pause Set while a job waits for an answer.
     * @param Usage|null $usage Set once runctl has made a model call for it.
     */
    public function __construct(
        public readonly string $runId,
        public readonly string $sessionId,
        public readonly RunStatus $status,
        public readonly \DateTimeImmutable $startedAt,
        public readonly \DateTimeImmutable $updatedAt,
        public readonly array $metadata,
        public readonly bool $cancelled,
        public readonly ?int $queued,
        public readonly ?string $claimToken,
        public readonly ?\DateTimeImmutable $deadlineAt = null,
        public readonly ?string $error = null,
        public readonly ?string $messageId = null,
        public readonly ?int $attempt = null,
        public readonly ?Pause $pause = null,
        public readonly ?Usage $usage = null,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['run_id'],
            $data['session_id'],
            RunStatus::from($data['status']),
            new \DateTimeImmutable($data['started_at']),
            new \DateTimeImmutable($data['updated_at']),
            $data['metadata'] ?? [],
            $data['cancelled'] ?? false,
            $data['queued'] ?? null,
            $data['claim_token'] ?? null,
            isset($data['deadline_at']) ? new \DateTimeImmutable($data['deadline_at']) : null,
            $data['error'] ?? null,
            $data['message_id'] ?? null,
            $data['attempt'] ?? null,
            isset($data['pause']) ? Pause::fromArray($data['pause']) : null,
            isset($data['usage']) ? Usage::fromArray($data['usage']) : null,
        );
    }
}
