<?php

declare(strict_types=1);

namespace Runctl;

/** A run that runctl has started for one message, and has handed to this process. Get one from Client::take(). */
final class Job
{
    /**
     * @internal
     * @param Chat $chat The conversations of the job's owner, in its workspace.
     * @param string|null $ownerType With $ownerKey, null for a session that has no owner.
     * @param string|null $workspace As `type:id`, or null for the site's own sessions.
     */
    public function __construct(
        public readonly Chat $chat,
        public readonly Run $run,
        public readonly Message $message,
        public readonly ?string $ownerType,
        public readonly ?string $ownerKey,
        public readonly ?string $workspace,
        public readonly ?Resumed $resumed,
        public readonly int $ttlSeconds,
    ) {
    }

    /**
     * Hands the message to $handler, and then ends or pauses the job.
     *
     * What $handler throws fails the job and goes to PHP's error log. The job also fails if the process ends.
     *
     * @param callable(Message, Worker): mixed $handler
     */
    public function work(callable $handler): void
    {
        $this->chat->workJob($this, $handler);
    }
}
