<?php

declare(strict_types=1);

namespace Runctl;

/** A message from a session's queue. */
final class Message
{
    /**
     * @param list<mixed> $attachments
     * @param array<string, mixed> $clientContext
     * @param int $attempt 1 at the first delivery, and one more each time that it went back.
     * @param string|null $reason For a failed message: `failed`, `stalled` or `owner_forbidden`.
     * @param string|null $error For a failed message, what its last worker gave as the cause. Keep it from browsers.
     * @param Approver|null $retryBy For a failed message, who may retry it.
     */
    public function __construct(
        public readonly string $queuedMessageId,
        public readonly string $sessionId,
        public readonly string $runId,
        public readonly string $agent,
        public readonly string $message,
        public readonly array $attachments,
        public readonly array $clientContext,
        public readonly \DateTimeImmutable $createdAt,
        public readonly int $attempt,
        public readonly ?string $reason = null,
        public readonly ?string $error = null,
        public readonly ?Approver $retryBy = null,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['queued_message_id'],
            $data['session_id'],
            $data['run_id'],
            $data['agent'] ?? '',
            $data['message'],
            $data['attachments'] ?? [],
            $data['client_context'] ?? [],
            new \DateTimeImmutable($data['created_at']),
            $data['attempt'],
            $data['reason'] ?? null,
            $data['error'] ?? null,
            Approver::tryFrom($data['retry_by'] ?? ''),
        );
    }
}
