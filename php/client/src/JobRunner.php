<?php

declare(strict_types=1);

namespace Runctl;

use Runctl\Process\ExitHook;
use Runctl\Process\Pid;

/**
 * Calls a job's handler and reports its outcome. A child that the handler forks leaves without touching the job.
 *
 * @internal
 */
final class JobRunner
{
    private const MAX_ERROR_BYTES = 4 << 10;
    private const FATAL_ERRORS = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR;

    private readonly Pid $pid;

    public function __construct(
        private readonly Chat $chat,
        private readonly Worker $worker,
        private readonly RunOutput $output,
    ) {
        $this->pid = new Pid();
    }

    /**
     * @param callable(Message, Worker): mixed $handler
     * @param Chat $atExit Fails the job if the process ends meanwhile.
     */
    public function run(callable $handler, Chat $atExit): void
    {
        $hook = new ExitHook(
            "end the job {$this->worker->run->runId}",
            fn () => $this->finish($atExit, RunStatus::Failed, self::causeOfExit()),
        );
        try {
            $this->handle($handler);
        } catch (\Throwable $cause) {
            $this->output->close();
            $this->pid->isCurrent() ? $this->endAfter($cause) : throw $cause;
        } finally {
            $this->output->close();
            $hook->remove();
        }
    }

    /** @param callable(Message, Worker): mixed $handler */
    private function handle(callable $handler): void
    {
        try {
            $handler($this->worker->job->message, $this->worker);
        } catch (RunPaused) {
            // The worker remembers it, so a handler that swallows the exception pauses too.
        }
        if (!$this->pid->isCurrent()) {
            return;
        }
        $this->worker->flush();
        $pause = $this->worker->requestedPause();
        if ($pause !== null) {
            // Only now, so that the next worker cannot start while this one's `finally` blocks run.
            $this->chat->pause($this->worker->run, $pause->request, $pause->state, $pause->status);
        } else {
            $this->finish($this->chat, $this->worker->isCancelled() ? RunStatus::Cancelled : RunStatus::Completed);
        }
    }

    private function endAfter(\Throwable $cause): void
    {
        if ($cause instanceof RunCancelled || $this->worker->isCancelled()) {
            $this->finish($this->chat, RunStatus::Cancelled);
            return;
        }
        Log::failure("answer the message of the job {$this->worker->run->runId}", $cause);
        $this->finish(
            $this->chat,
            RunStatus::Failed,
            $cause->getMessage() === '' ? $cause::class : $cause->getMessage(),
            $cause instanceof DoNotRetry ? false : null,
            $cause instanceof RetryAfter ? $cause->seconds : null,
        );
    }

    /** A job that cannot be finished stalls by itself, so a failure is only logged. */
    private function finish(
        Chat $chat,
        RunStatus $status,
        ?string $error = null,
        ?bool $retry = null,
        ?int $retryAfterSeconds = null,
    ): void {
        $error = $error === null ? null : Utf8::fit($error, self::MAX_ERROR_BYTES);
        try {
            $chat->finish($this->worker->run, $status, false, $error, $retry, $retryAfterSeconds);
        } catch (RunctlException $e) {
            Log::failure("end the job {$this->worker->run->runId}", $e);
        }
    }

    private static function causeOfExit(): string
    {
        $error = error_get_last();
        return (($error['type'] ?? 0) & self::FATAL_ERRORS) !== 0
            ? "{$error['message']} in {$error['file']} on line {$error['line']}"
            : 'The process ended before the handler returned, by exit() or a signal.';
    }
}
