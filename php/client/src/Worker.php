<?php

declare(strict_types=1);

namespace Runctl;

use Runctl\Http\Json;
use Runctl\Http\RetryWindow;
use Runctl\Steps\ModelRequest;
use Runctl\Steps\StepKind;
use Runctl\Steps\Steps;
use Runctl\Work\CurlStream;
use Runctl\Work\Reply;
use Runctl\Work\RunMonitor;
use Runctl\Work\RunOutput;

/**
 * What a message handler reports its progress to, and runs its steps with.
 *
 * A job's handler may be called several times for one message, always from its start. Each call is a pass.
 * Steps, approvals, model calls and history need a job, and in Chat::work() they throw InvalidRequestException.
 */
final class Worker
{
    private static ?self $current = null;

    public readonly Run $run;
    /** What this run's latest pause() was given, with its answer, or null if it has not called pause(). */
    public readonly ?Resumed $resumed;

    /**
     * @internal
     * @param Job|null $job Null in Chat::work().
     */
    public function __construct(
        private readonly RunMonitor $monitor,
        private readonly Reply $reply,
        private readonly RunOutput $output,
        private readonly RetryWindow $retryWindow = new RetryWindow(),
        public readonly ?Job $job = null,
        private readonly ?Steps $steps = null,
    ) {
        $this->run = $monitor->run;
        $this->resumed = $job?->resumed?->ofPlainPause();
    }

    /** The worker whose handler is running in this process, if any. */
    public static function current(): ?self
    {
        return self::$current;
    }

    /**
     * Streams a piece of the reply, as `delta` events.
     *
     * The text goes out at once if none has for 50 ms. Otherwise it is held, and joined to what follows, until a later
     * write(), any other call of this worker or its Chat, or the handler's end. write('') sends held text that is due.
     * The 50 ms double with each 1,000 events of the run, so that its 10,000 last for 14 hours of steady text.
     *
     * If the server is away, the text is kept for the next try, even when this throws: do not write it again.
     * If the server refuses it, say because the run has ended, this throws and the text is dropped.
     *
     * @throws RunCancelled
     * @throws InvalidRequestException If $text is not UTF-8. It may end in the middle of a character.
     */
    public function write(string $text): void
    {
        if ($this->steps?->isLeft()) {
            return;
        }
        $this->monitor->unwindIfStopped();
        $this->reply->write($text);
        $this->sendWhatIsDue();
    }

    /**
     * Appends a progress event. With no metadata, `reasoning` is joined as write() joins text, and so is `delta` in a
     * run that has 1,000 events.
     *
     * If $message ends in the middle of a character, those bytes wait for the next message of the same type, and
     * become U+FFFD if none comes. One that is too long for an event is split into several, and the last is returned.
     *
     * @param array<string, mixed>|null $metadata
     * @return Event|null Null if it is joined, or if an earlier pass has shown it.
     * @throws RunCancelled
     * @throws InvalidRequestException Naming what cannot be sent, such as text that is not UTF-8, NAN, nesting beyond
     *     64 levels, or metadata that fills an event's 64 KiB. Nothing is appended, so the handler may go on.
     */
    public function emit(string $type, ?string $message = null, ?array $metadata = null): ?Event
    {
        if ($this->steps?->isLeft()) {
            return null;
        }
        $this->monitor->unwindIfStopped();
        $event = $this->reply->emit($type, $message, $metadata);
        $this->sendWhatIsDue();
        return $event;
    }

    /**
     * Sends held text, keeps the run alive, and unwinds the handler if it was cancelled.
     *
     * It sends a heartbeat only if the server has not been heard from for half a second.
     *
     * @throws RunCancelled
     */
    public function checkpoint(): void
    {
        if (!$this->steps?->isLeft()) {
            $this->output->flushSparingly();
            $this->monitor->heartbeatIfDue();
            $this->monitor->unwindIfStopped();
        }
    }

    /** Whether a reply has told of a cancel. It makes no call. */
    public function isCancelled(): bool
    {
        return $this->monitor->isCancelled();
    }

    /**
     * Has curl pass a reply's body to $onData as it arrives, keep the run alive meanwhile, and stop at a cancel.
     *
     * What $onData throws ends the transfer too. It is thrown at the worker's next call, or at the end of the step or
     * the handler, also in place of an exception that follows from it.
     *
     * @param callable(string): mixed $onData
     */
    public function streamCurl(\CurlHandle $curl, callable $onData): void
    {
        (new CurlStream($this->monitor))->install($curl, $onData(...), fn () => $this->write(''));
    }

    /**
     * Returns the recorded result of $fn, or runs it and records that. It runs again only if it never finished, or if
     * its failure ended the attempt.
     *
     * @param callable(string): mixed $fn Gets a key that is the same in every attempt, for an outside API.
     * @return mixed The result as it is decoded from JSON, with arrays for objects.
     * @throws StepFailed
     */
    public function step(string $name, callable $fn): mixed
    {
        return $this->steps()->run($name, StepKind::Plain, $fn);
    }

    /**
     * A step() that never runs twice.
     *
     * @param callable(string): mixed $fn
     * @throws StepFailed Also if it was begun and never finished, with $outcomeUnknown set.
     */
    public function once(string $name, callable $fn): mixed
    {
        return $this->steps()->run($name, StepKind::Once, $fn);
    }

    /**
     * A step() inside which infer() and approve() may leave the handler, for code that wraps a model call.
     *
     * $fn runs in each pass until it has returned, so it must have no effect outside its own steps.
     *
     * @param callable(string): mixed $fn
     * @throws StepFailed That of an inner step passes through as it is.
     */
    public function replayableStep(string $name, callable $fn): mixed
    {
        return $this->steps()->run($name, StepKind::Replayable, $fn);
    }

    /**
     * Leaves the handler until $approver has answered, and in later passes returns whether the answer was yes.
     *
     * @param array<string, mixed> $request What is asked. For a tool, give `name` and `input`.
     * @throws StepFailed If something else was answered under this name.
     * @throws \LogicException Where the handler cannot be left: in a step, a lease, another Fiber or a destructor.
     */
    public function approve(string $name, array $request, Approver $approver = Approver::Owner): bool
    {
        return $this->steps()->approve($name, $request, $approver);
    }

    /**
     * Has runctl call a model and stream its text to the page, and returns the reply as it would be unstreamed.
     *
     * The handler is left meanwhile, unless $wait is set or it cannot be left here.
     *
     * @param array<string, string> $headers
     * @param array<string, mixed>|string $body An ordinary request of the provider's, or its JSON text.
     * @param bool $show Whether the page gets the text, and with $reasoning the model's reasoning too.
     * @param array{owner?: int, site?: int}|null $budget Tokens for the UTC day.
     * @return array<string, mixed>
     * @throws ModelFailed
     * @throws BudgetExceeded
     */
    public function infer(
        string $name,
        #[\SensitiveParameter] string $url,
        #[\SensitiveParameter] array $headers,
        #[\SensitiveParameter] array|string $body,
        bool $show = true,
        bool $reasoning = false,
        bool $wait = false,
        ?array $budget = null,
    ): array {
        return Json::decode($this->inferJson($name, $url, $headers, $body, $show, $reasoning, $wait, $budget));
    }

    /**
     * infer(), with the reply as JSON text, in which `{}` is still not `[]`.
     *
     * @param array<string, string> $headers
     * @param array<string, mixed>|string $body
     * @param array{owner?: int, site?: int}|null $budget
     */
    public function inferJson(
        string $name,
        #[\SensitiveParameter] string $url,
        #[\SensitiveParameter] array $headers,
        #[\SensitiveParameter] array|string $body,
        bool $show = true,
        bool $reasoning = false,
        bool $wait = false,
        ?array $budget = null,
    ): string {
        return $this->steps()->infer($name, new ModelRequest($url, $headers, $body, $show, $reasoning, $budget), $wait);
    }

    /**
     * The last turns before this message, oldest first, and the same in every pass.
     *
     * @return list<Turn>
     */
    public function history(int $turns = 20): array
    {
        if ($this->job === null) {
            throw self::notAJob();
        }
        return $this->job->chat->lastTurns($this->run->sessionId, $turns, before: $this->run->runId);
    }

    /**
     * Call it before an effect that is no step. If the job then fails or stalls, only an operator may retry it.
     *
     * @throws RunCancelled
     */
    public function retryOnlyByOperator(): void
    {
        if (!$this->steps()->isLeft()) {
            $this->monitor->unwindIfStopped();
            $this->monitor->heartbeat(Approver::Operator);
            $this->monitor->unwindIfStopped();
        }
    }

    /**
     * Unwinds the handler, and gives the job back until its owner answers. A worker then calls the handler again from
     * its start, with the same message and with $resumed set.
     *
     * @param array<string, mixed> $request What the owner is asked. For a tool, give `id`, `name` and `input`.
     * @param array<string, mixed> $state What the next worker needs. Nobody else is shown it.
     * @throws RunPaused
     * @throws InvalidRequestException In Chat::work(), whose run is no job.
     */
    public function pause(
        array $request = [],
        array $state = [],
        RunStatus $status = RunStatus::ApprovalRequired,
    ): never {
        if ($this->steps === null) {
            $cause = 'Only a job can pause this way. In work(), set a paused status with heartbeat(), and return.';
            throw new InvalidRequestException($cause, 'not_a_job');
        }
        if ($this->steps->isInsideOnce() || $this->steps->isLeft()) {
            throw new \LogicException('pause() cannot be called inside once(), or while the handler is being left.');
        }
        $this->monitor->unwindIfStopped();
        $this->monitor->pause = new RunPaused($request, $state, $status);
        throw $this->monitor->pause;
    }

    /**
     * Calls a handler, for whose length this is the current worker.
     *
     * @internal
     */
    public function asCurrent(\Closure $handler): mixed
    {
        [$previous, self::$current] = [self::$current, $this];
        try {
            return $handler();
        } finally {
            self::$current = $previous;
        }
    }

    private function sendWhatIsDue(): void
    {
        $this->retryWindow->withoutWaiting(function (): void {
            $this->output->flushIfDue();
            $this->monitor->heartbeatIfDue();
        });
        $this->monitor->unwindIfStopped();
    }

    private function steps(): Steps
    {
        return $this->steps ?? throw self::notAJob();
    }

    private static function notAJob(): InvalidRequestException
    {
        return new InvalidRequestException(
            'Only a job has steps. Send the message with submit(), and answer it with answer() or serve().',
            'not_a_job',
        );
    }
}
