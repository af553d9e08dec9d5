<?php

declare(strict_types=1);

namespace Runctl;

/** What Chat::send() did. */
final class Sent
{
    /**
     * @param Run|null $run The run that this call started, which you must work; null if the session had one.
     * @param bool $runActive False if the session's run is cancelling, so that the message waits for the next.
     */
    public function __construct(
        public readonly string $queuedMessageId,
        public readonly ?Run $run,
        public readonly bool $runActive,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['queued_message_id'],
            isset($data['claim_token']) ? Run::fromArray($data) : null,
            $data['run_active'] ?? true,
        );
    }
}
