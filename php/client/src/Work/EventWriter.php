<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\ConflictException;
use Runctl\Http\Connection;
use Runctl\Http\Path;
use Runctl\Process\Pid;

/**
 * Appends one run's events under a writer id and consecutive numbers, by which the server recognises a retry.
 *
 * A number never carries two different events, since the server would drop the second. Where one might, after a
 * failed send or in a forked child, the writer takes a new id and counts from 0 again.
 *
 * @internal
 */
final class EventWriter
{
    private string $id;
    private int $seq;
    private Pid $pid;
    /** Whether an event has gone out under $seq with no reply to say that it is stored. */
    private bool $unconfirmed;

    public function __construct(
        private Connection $connection,
        public readonly string $runId,
        #[\SensitiveParameter] private readonly string $claimToken,
    ) {
        $this->restart();
    }

    /**
     * Appends an event, or several if its message is too long for one.
     *
     * @param array<string, mixed>|null $metadata
     * @return array<string, mixed> The last reply.
     */
    public function append(string $type, ?string $message, ?array $metadata = null): array
    {
        foreach (EventText::parts($type, $message, $metadata) as $part) {
            if ($this->unconfirmed) {
                $this->restart();
            }
            $reply = $this->send($type, $part, $metadata);
        }
        return $reply;
    }

    /**
     * Sends one event under the current number. After a failure, it must be the same event again.
     *
     * @param array<string, mixed>|null $metadata
     * @return array<string, mixed> The reply.
     */
    public function send(string $type, ?string $message, ?array $metadata = null): array
    {
        if (!$this->pid->isCurrent()) {
            $this->restart();
        }
        $this->unconfirmed = true;
        try {
            $reply = $this->connection->call('POST', Path::of('/v1/runs/%s/events', $this->runId), [
                'claim_token' => $this->claimToken,
                'writer' => $this->id,
                'seq' => $this->seq,
                'type' => $type,
                'message' => $message,
                'metadata' => $metadata,
            ]);
        } catch (ConflictException $e) {
            if ($e->errorCode !== 'sequence_gap' || $this->seq === 0) {
                throw $e;
            }
            // The run has forgotten this writer: it was paused, or eight others have written since.
            $this->restart();
            return $this->send($type, $message, $metadata);
        }
        $this->seq++;
        $this->unconfirmed = false;
        return $reply;
    }

    /** From now on, gives up as soon as the last calls of a process must. */
    public function prepareForExit(): void
    {
        $this->connection = $this->connection->forExit();
    }

    private function restart(): void
    {
        $this->id = bin2hex(random_bytes(8)); // Short, since the run stores it.
        $this->seq = 0;
        $this->pid = new Pid();
        $this->unconfirmed = false;
    }
}
