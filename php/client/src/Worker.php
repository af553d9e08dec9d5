<?php

declare(strict_types=1);

namespace Runctl;

/**
 * The loop behind Chat::work(), and what a message handler reports its progress to.
 *
 * PHP has no background thread, so heartbeats go out between messages and from emit() and checkpoint().
 */
final class Worker
{
    private const HEARTBEAT_INTERVAL_NS = 500_000_000;

    private int|float $lastHeartbeat = 0;

    /** @internal */
    public function __construct(
        private readonly Chat $chat,
        public readonly Run $run,
        private readonly int $ttlSeconds,
    ) {
    }

    /**
     * Passes a checkpoint, then appends a progress event.
     *
     * @param array<string, mixed>|null $metadata
     * @throws RunCancelled
     */
    public function emit(string $type, ?string $message = null, ?array $metadata = null): Event
    {
        $this->checkpoint();
        return $this->chat->emit($this->run, $type, $message, $metadata);
    }

    /**
     * Keeps the run alive, and unwinds the handler if it was cancelled. Asks the server at most twice a second.
     *
     * @throws RunCancelled
     */
    public function checkpoint(): void
    {
        if (hrtime(true) - $this->lastHeartbeat >= self::HEARTBEAT_INTERVAL_NS) {
            $this->heartbeat();
        }
    }

    /**
     * @internal
     * @param callable(Message, Worker): mixed $handler
     */
    public function drain(callable $handler): Run
    {
        try {
            return $this->handleAll($handler);
        } catch (RunCancelled) {
            return $this->end(RunStatus::Cancelled);
        } catch (\Throwable $failure) {
            try {
                $run = $this->end(RunStatus::Failed);
            } catch (RunctlException) {
                // The run will stall by itself; the first failure is the one to report.
                throw $failure;
            }
            $endedElsewhere = $run->status !== RunStatus::Failed && $failure instanceof ConflictException;
            return $endedElsewhere ? $run : throw $failure;
        }
    }

    /** @param callable(Message, Worker): mixed $handler */
    private function handleAll(callable $handler): Run
    {
        $waitSeconds = null;
        while (true) {
            $this->heartbeat();
            $claim = $this->chat->claim($this->run->sessionId, 1, $waitSeconds, $this->ttlSeconds, $this->run);
            if ($claim->runStatus === RunStatus::Cancelling) {
                throw new RunCancelled();
            }
            if ($claim->messages !== []) {
                $this->handle($claim, $handler);
                $waitSeconds = null;
                continue;
            }
            try {
                return $this->chat->finish($this->run, ifDrained: true);
            } catch (ConflictException $e) {
                if ($e->errorCode !== 'queue_not_empty') {
                    throw $e;
                }
                // A message has just arrived, or another worker has yet to ack one. Waiting suits both.
                $waitSeconds = 1;
            }
        }
    }

    /** @param callable(Message, Worker): mixed $handler */
    private function handle(Claim $claim, callable $handler): void
    {
        try {
            $handler($claim->messages[0], $this);
        } catch (RunCancelled $cancel) {
            // Left unacked, the message that the user cancelled would be answered by the next run.
            $this->chat->ack($claim);
            throw $cancel;
        }
        $this->chat->ack($claim);
    }

    private function heartbeat(): void
    {
        if ($this->chat->heartbeat($this->run, $this->ttlSeconds)->status === RunStatus::Cancelling) {
            throw new RunCancelled();
        }
        $this->lastHeartbeat = hrtime(true);
    }

    /** Finishes the run, or returns it as it ended if something else was first. */
    private function end(RunStatus $status): Run
    {
        try {
            return $this->chat->finish($this->run, $status);
        } catch (ConflictException $e) {
            return $e->errorCode === 'run_finished' ? $this->chat->getRun($this->run->runId) : throw $e;
        }
    }
}
