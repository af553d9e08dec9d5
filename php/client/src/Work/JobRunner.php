<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\Chat;
use Runctl\Http\Connection;
use Runctl\Http\RetryWindow;
use Runctl\Job;
use Runctl\Log;
use Runctl\Message;
use Runctl\Process\ExitHook;
use Runctl\Process\Pid;
use Runctl\RunCancelled;
use Runctl\RunctlException;
use Runctl\RunPaused;
use Runctl\RunStatus;
use Runctl\Steps\Journal;
use Runctl\Steps\Replay;
use Runctl\Steps\StepCalls;
use Runctl\Steps\Steps;
use Runctl\Worker;

/**
 * Calls a job's handler and reports its outcome. A child that the handler forks leaves without touching the job.
 *
 * @internal
 */
final class JobRunner
{
    private readonly Pid $pid;
    private readonly Presence $presence;
    private readonly Chat $chat;
    private readonly RunOutput $output;
    private readonly RunMonitor $monitor;
    private readonly HandlerFiber $fiber;
    private readonly Replay $replay;
    private readonly Reply $reply;
    private readonly Steps $steps;
    private readonly Worker $worker;

    /** @param Connection $connection Has $retryWindow already. */
    public function __construct(
        private readonly Job $job,
        private readonly Journal $journal,
        private readonly Connection $connection,
        RetryWindow $retryWindow,
    ) {
        $clock = static fn (): int|float => hrtime(true);
        $this->pid = new Pid();
        $this->presence = new Presence($connection, $job->run);
        $connection = $connection->withAfterReply($this->presence->renew(...));
        $this->chat = new Chat($connection);
        $this->output = new RunOutput(new EventWriter($connection, $job->run->runId, $job->run->claimToken), $clock);
        $this->monitor = new RunMonitor($this->chat, $job->run, $job->ttlSeconds, $this->output, $clock);
        $this->fiber = new HandlerFiber();
        $afterPause = $job->resumed?->ofPlainPause() !== null;
        $this->replay = new Replay($journal->continues, $journal->namesWithText(), $afterPause);
        $this->reply = new Reply($this->output, $this->replay);
        $calls = new StepCalls($connection, $this->monitor, $this->output, $this->presence);
        $this->steps = new Steps($job, $journal, $calls, $this->monitor, $this->reply, $this->replay, $this->fiber);
        $this->worker = new Worker($this->monitor, $this->reply, $this->output, $retryWindow, $job, $this->steps);
    }

    public function attach(): void
    {
        $this->presence->attach();
    }

    /** For tests: stops the handler where it is, as a crash would. */
    public function leaveHandler(): void
    {
        $this->fiber->leave(static fn () => null);
    }

    /** For tests: has $observer see whatever a step's function throws. */
    public function observeSteps(\Closure $observer): void
    {
        $this->steps->observer = $observer;
    }

    /** @param callable(Message, Worker): mixed $handler */
    public function run(callable $handler): void
    {
        $this->job->chat->whileWriting($this->output, fn () => $this->runToEnd($handler));
    }

    /** @param callable(Message, Worker): mixed $handler */
    private function runToEnd(callable $handler): void
    {
        $hook = new ExitHook("end the job {$this->job->run->runId}", function (): void {
            if (!$this->fiber->isLeft() || $this->monitor->pause !== null) {
                $this->finish(new Chat($this->connection->forExit()), Ending::atExit());
            }
        });
        try {
            $this->handle($handler);
        } catch (\Throwable $cause) {
            $this->output->close();
            if (!$this->pid->isCurrent()) {
                throw $cause;
            }
            $this->endAfter($cause);
        } finally {
            $this->output->close();
            $hook->remove();
            $this->presence->close();
        }
    }

    /** @param callable(Message, Worker): mixed $handler */
    private function handle(callable $handler): void
    {
        $returned = true;
        try {
            $call = fn () => $handler($this->job->message, $this->worker);
            $inFiber = fn (): bool => $this->fiber->run($call);
            $returned = $this->monitor->throwingDeferred(fn (): bool => $this->worker->asCurrent($inFiber));
        } catch (RunPaused) {
            // The monitor remembers it, so a handler that swallows the exception pauses too.
        }
        if (!$this->pid->isCurrent()) {
            return; // The job is the parent's.
        }
        if ($this->monitor->pause !== null) {
            if ($returned) {
                $this->reply->end();
            }
            $this->output->flush();
            $this->pause($this->monitor->pause);
            return;
        }
        // A handler that did not return has given its job to the server, for a model call.
        if ($returned) {
            $this->complete();
        }
    }

    private function complete(): void
    {
        $mismatch = $this->replay->mismatch();
        if ($mismatch !== null) {
            throw $mismatch;
        }
        $this->reply->end();
        $status = $this->monitor->isCancelled() ? RunStatus::Cancelled : RunStatus::Completed;
        $this->finish($this->chat, new Ending($status));
    }

    /** Comes once the handler has gone, so that the next worker cannot start while its `finally` blocks run. */
    private function pause(RunPaused $pause): void
    {
        $this->presence->stopRenewing();
        $run = $this->job->run;
        $this->chat->pause($run, $pause->request, $pause->state, $pause->status, $pause->step, $pause->approver);
    }

    private function endAfter(\Throwable $cause): void
    {
        if ($cause instanceof RunCancelled || $this->monitor->isCancelled()) {
            $this->finish($this->chat, new Ending(RunStatus::Cancelled));
            return;
        }
        Log::failure("answer the message of the job {$this->job->run->runId}", $cause);
        $this->finish($this->chat, Ending::after($cause, $this->journal));
    }

    /** A job that cannot be finished stalls by itself, so a failure is only logged. */
    private function finish(Chat $chat, Ending $end): void
    {
        $this->presence->stopRenewing();
        try {
            $chat->finish(
                $this->job->run,
                $end->status,
                error: $end->error,
                retry: $end->retry,
                retryAfterSeconds: $end->retryAfterSeconds,
            );
        } catch (RunctlException $e) {
            Log::failure("end the job {$this->job->run->runId}", $e);
        }
    }
}
