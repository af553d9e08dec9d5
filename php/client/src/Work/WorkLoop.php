<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\Chat;
use Runctl\Claim;
use Runctl\ConflictException;
use Runctl\Http\Connection;
use Runctl\Log;
use Runctl\Message;
use Runctl\Process\ExitHook;
use Runctl\Process\Pid;
use Runctl\Run;
use Runctl\RunCancelled;
use Runctl\RunctlException;
use Runctl\RunStatus;
use Runctl\Worker;

/**
 * The loop behind Chat::work(). A child that the handler forks leaves it without touching the run or the message.
 *
 * @internal
 */
final class WorkLoop
{
    private readonly Chat $chat;
    private readonly RunMonitor $monitor;
    private readonly Reply $reply;
    private readonly Worker $worker;
    private readonly Pid $pid;
    /** The claim that is neither acked nor nacked yet. */
    private ?Claim $claim = null;

    /** @param \Closure(): (int|float) $clock Monotonic nanoseconds. */
    public function __construct(
        private readonly Connection $connection,
        private readonly Run $run,
        private readonly RunOutput $output,
        private readonly int $ttlSeconds,
        \Closure $clock,
    ) {
        // The worker and its loop decide for themselves when text goes out, so their Chat holds none.
        $this->chat = new Chat($connection);
        $this->monitor = new RunMonitor($this->chat, $run, $ttlSeconds, $output, $clock);
        $this->reply = new Reply($output);
        $this->worker = new Worker($this->monitor, $this->reply, $output);
        $this->pid = new Pid();
    }

    /** @param callable(Message, Worker): mixed $handler */
    public function run(callable $handler): Run
    {
        $atExit = new Chat($this->connection->forExit());
        $hook = new ExitHook("end the run {$this->run->runId}", fn () => $this->abandon($atExit));
        try {
            return $this->drain($handler);
        } catch (\Throwable $cause) {
            $this->output->close();
            return $this->pid->isCurrent() ? $this->endAfter($cause) : throw $cause;
        } finally {
            $this->output->close();
            $hook->remove();
        }
    }

    /** @param callable(Message, Worker): mixed $handler */
    private function drain(callable $handler): Run
    {
        $run = $this->monitor->heartbeat();
        $waitSeconds = null;
        while ($run->status !== RunStatus::Cancelling) {
            if ($run->status->isPaused()) {
                return $run;
            }
            $claim = $this->chat->claim($this->run->sessionId, 1, $waitSeconds, $this->ttlSeconds, $this->run);
            $this->claim = $claim;
            $waitSeconds = null;
            if ($claim->runStatus === RunStatus::Cancelling || $claim->runStatus?->isPaused()) {
                $this->returnClaim($this->chat);
                $run = $this->monitor->heartbeat();
            } elseif ($claim->messages !== []) {
                $run = $this->handle($claim, $handler);
                if (!$this->pid->isCurrent()) {
                    return $run;
                }
            } else {
                $finished = $this->finishIfDrained();
                if ($finished !== null) {
                    return $finished;
                }
                // A message has just arrived, or another worker has yet to ack one. Waiting suits both.
                $waitSeconds = 1;
                $run = $this->monitor->heartbeat();
            }
        }
        throw new RunCancelled();
    }

    /**
     * @param callable(Message, Worker): mixed $handler
     * @return Run As the handler has left it. If that is paused, the message has gone back.
     */
    private function handle(Claim $claim, callable $handler): Run
    {
        try {
            $call = fn () => $handler($claim->messages[0], $this->worker);
            $this->monitor->throwingDeferred(fn () => $this->worker->asCurrent($call));
        } catch (RunCancelled $cancel) {
            // Left unacked, the message that the user cancelled would be answered by the next run.
            if ($this->pid->isCurrent()) {
                $this->chat->ack($claim);
            }
            throw $cancel;
        }
        if (!$this->pid->isCurrent()) {
            return $this->run;
        }
        $this->reply->end();
        $run = $this->monitor->heartbeat();
        if ($run->status->isPaused()) {
            $this->returnClaim($this->chat);
        } else {
            $this->chat->ack($claim);
            $this->claim = null;
        }
        return $run;
    }

    private function returnClaim(Chat $chat): void
    {
        if ($this->claim !== null) {
            $chat->nack($this->claim);
            $this->claim = null;
        }
    }

    private function finishIfDrained(): ?Run
    {
        try {
            return $this->chat->finish($this->run, ifDrained: true);
        } catch (ConflictException $e) {
            return $e->errorCode === 'queue_not_empty' ? null : throw $e;
        }
    }

    /** Ends the run that $cause has unwound, and throws $cause on unless it only says that the run is over. */
    private function endAfter(\Throwable $cause): Run
    {
        if ($cause instanceof RunCancelled) {
            return $this->end($this->chat, RunStatus::Cancelled);
        }
        try {
            $run = $this->end($this->chat, RunStatus::Failed);
        } catch (RunctlException $e) {
            // The run will stall by itself; the first failure is the one to throw.
            Log::failure("end the run {$this->run->runId}", $e);
            throw $cause;
        }
        if ($run->status === RunStatus::Failed || !$cause instanceof ConflictException) {
            throw $cause;
        }
        if (!in_array($cause->errorCode, ['run_finished', 'claim_expired'], true)) {
            Log::failure("handle a message of the run {$this->run->runId}", $cause);
        }
        return $run;
    }

    /** Runs as the process ends. A paused run needs no process, so it stays paused. */
    private function abandon(Chat $chat): void
    {
        if ($chat->getRun($this->run->runId)->status->isPaused()) {
            $this->returnClaim($chat);
        } else {
            $this->end($chat, RunStatus::Failed);
        }
    }

    /** Finishes the run, or returns it as it ended if something else was first. */
    private function end(Chat $chat, RunStatus $status): Run
    {
        try {
            return $chat->finish($this->run, $status);
        } catch (ConflictException $e) {
            return $e->errorCode === 'run_finished' ? $chat->getRun($this->run->runId) : throw $e;
        }
    }
}
