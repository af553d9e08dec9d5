<?php

declare(strict_types=1);

namespace Runctl;

/** One message of a conversation, with its last attempt. */
final class Turn
{
    /**
     * @param list<array{id: string, name: string, input: mixed, result: mixed}> $tools
     * @param bool $truncated Whether part of it was left out for its size.
     */
    public function __construct(
        public readonly string $messageId,
        public readonly string $runId,
        public readonly RunStatus $status,
        public readonly string $message,
        public readonly string $reply,
        public readonly array $tools,
        public readonly ?Usage $usage,
        public readonly \DateTimeImmutable $startedAt,
        public readonly int $attempt,
        public readonly bool $truncated,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['message_id'],
            $data['run_id'],
            RunStatus::from($data['status']),
            $data['message'],
            $data['reply'],
            $data['tools'] ?? [],
            isset($data['usage']) ? Usage::fromArray($data['usage']) : null,
            new \DateTimeImmutable($data['started_at']),
            $data['attempt'] ?? 1,
            $data['truncated'] ?? false,
        );
    }
}
