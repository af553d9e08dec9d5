<?php

declare(strict_types=1);

namespace Runctl\Steps;

use Runctl\Approver;
use Runctl\BudgetExceeded;
use Runctl\ForbiddenException;
use Runctl\Http\Json;
use Runctl\InvalidRequestException;
use Runctl\Job;
use Runctl\Resumed;
use Runctl\RunCancelled;
use Runctl\RunPaused;
use Runctl\RunStatus;
use Runctl\StepFailed;
use Runctl\TooManyRequestsException;
use Runctl\Utf8;
use Runctl\Work\Ending;
use Runctl\Work\HandlerFiber;
use Runctl\Work\Reply;
use Runctl\Work\RunMonitor;

/**
 * One pass's steps: gives back what the journal has, and runs and records the rest.
 *
 * @internal
 */
final class Steps
{
    /** So that a step can be closed as failed, however much it wrote. */
    private const MAX_FAILED_TEXT_BYTES = 64 << 10;

    /** Sees what a step's function throws, before it becomes a StepFailed. */
    public ?\Closure $observer = null;

    private readonly StepNames $names;
    /** @var list<array{string, StepKind}> The steps that are running, from the outermost. */
    private array $running = [];

    public function __construct(
        private readonly Job $job,
        private readonly Journal $journal,
        private readonly StepCalls $calls,
        private readonly RunMonitor $monitor,
        private readonly Reply $reply,
        private readonly Replay $replay,
        private readonly HandlerFiber $fiber,
    ) {
        $this->names = new StepNames();
    }

    public function run(string $name, StepKind $kind, callable $function): mixed
    {
        $name = $this->nextName($name);
        $recorded = $this->recall($name);
        if ($recorded !== null) {
            return $recorded->result();
        }
        $this->calls->flush();
        $this->monitor->heartbeatIfDue();
        $this->monitor->unwindIfStopped();
        if ($kind === StepKind::Once) {
            $this->record(new Step($name, Step::BEGUN, once: true));
        }

        $text = '';
        $cause = null;
        try {
            $resultJson = Json::encodeField('result', $this->call($name, $kind, $function, $text));
        } catch (\Throwable $cause) {
            $this->observer?->__invoke($cause);
            if ($this->passesThrough($cause, $kind)) {
                throw $cause;
            }
        }
        $once = $kind === StepKind::Once;
        $cause ??= $this->tryRecord(new Step($name, Step::DONE, $resultJson, text: $text, once: $once));
        if ($cause !== null) {
            $this->recordFailure($name, $cause, $text, $once);
        }
        $this->calls->flush();
        $this->monitor->unwindIfStopped();
        return $this->journal->find($name)->result($cause);
    }

    /** @param array<string, mixed> $request */
    public function approve(string $name, array $request, Approver $approver): bool
    {
        $name = $this->nextName($name, isApproval: true);
        $asked = Json::decode(Json::encodeField('request', $request));
        $recorded = $this->recall($name);
        if ($recorded === null) {
            // The server keeps only the latest pause, so what pause() gave the handler travels in this one's state.
            $plain = $this->job->resumed?->ofPlainPause();
            $state = $plain === null ? [] : [Resumed::CARRIED => $plain];
            $pause = new RunPaused($request, $state, RunStatus::ApprovalRequired, $name, $approver);
            $this->leave(function () use ($pause): void {
                $this->monitor->pause = $pause;
            });
            throw new \LogicException(
                'approve() cannot pause inside a step, a lease, another Fiber or a destructor. Ask before that.',
            );
        }
        if (self::sorted($recorded->request) !== self::sorted($asked)) {
            throw new StepFailed("The handler now asks for something other than what was answered at $name.", $name);
        }
        return ($recorded->result()['approved'] ?? null) === true;
    }

    /** Returns the provider's reply as JSON text. */
    public function infer(string $name, ModelRequest $request, bool $wait): string
    {
        $name = $this->nextName($name);
        $step = $this->recall($name) ?? $this->callModel($name, $request, $wait);
        return $step->modelReply();
    }

    public function isLeft(): bool
    {
        return $this->fiber->isLeft();
    }

    public function isInsideOnce(): bool
    {
        return in_array(StepKind::Once, array_column($this->running, 1), true);
    }

    private function nextName(string $name, bool $isApproval = false): string
    {
        if ($this->fiber->isLeft()) {
            throw new \LogicException("The step $name cannot run while its handler is being left, as in a finally.");
        }
        $this->monitor->unwindIfStopped();
        return $this->names->next(end($this->running)[0] ?? null, $name, $isApproval);
    }

    /** Returns the step if it is recorded, and brings the page up to it. */
    private function recall(string $name): ?Step
    {
        $step = $this->journal->find($name);
        if ($step === null) {
            if (!$this->journal->hasStepsInside($name)) {
                $this->replay->reachUnrecorded();
            }
            return null;
        }
        if ($this->replay->repeatsText()) {
            $this->reply->repeat($step->text);
        } else {
            $this->reply->noteShown($step->text);
        }
        $this->replay->passRecorded($name);
        return $step;
    }

    /** @param string $text Set to what the page was shown meanwhile. */
    private function call(string $name, StepKind $kind, callable $function, string &$text): mixed
    {
        $key = 'step_' . substr(hash('sha256', "{$this->job->message->queuedMessageId}/$name"), 0, 32);
        $this->running[] = [$name, $kind];
        $this->reply->startCapture();
        try {
            $result = $this->monitor->throwingDeferred(fn (): mixed => $function($key));
            return $this->monitor->pause === null ? $result : throw $this->monitor->pause;
        } finally {
            array_pop($this->running);
            $text = $this->reply->endCapture();
        }
    }

    private function callModel(string $name, ModelRequest $request, bool $wait): Step
    {
        try {
            if (!$wait) {
                $this->leave(fn () => $this->calls->handOver($name, $request));
            }
            $step = $this->calls->await($name, $request);
        } catch (BudgetExceeded | ForbiddenException | InvalidRequestException | TooManyRequestsException $refusal) {
            // A handler may go on from a refusal, and its later passes must then take the same way.
            $this->record(Step::ofRefusal($name, $refusal));
            throw $refusal;
        }
        $this->journal->add($step);
        $this->reply->noteShown($step->text);
        return $step;
    }

    /** Whether $cause goes on to the handler as it is, with nothing recorded. */
    private function passesThrough(\Throwable $cause, StepKind $kind): bool
    {
        return match (true) {
            $cause instanceof RunCancelled, $cause instanceof RunPaused, $this->fiber->isLeft() => true,
            // So that the job ends as over its budget. But a step that was begun must be closed.
            $cause instanceof BudgetExceeded => $kind !== StepKind::Once,
            // The next pass runs the function again, and meets the inner step's failure.
            $cause instanceof StepFailed => $kind === StepKind::Replayable,
            default => false,
        };
    }

    /** Returns the refusal of a step that can never be stored, such as one that is too large. */
    private function tryRecord(Step $step): ?InvalidRequestException
    {
        try {
            $this->record($step);
            return null;
        } catch (InvalidRequestException $refusal) {
            return $refusal;
        }
    }

    private function recordFailure(string $name, \Throwable $cause, string $text, bool $once): void
    {
        $ending = Ending::after($cause, $this->journal);
        $this->record(new Step(
            name: $name,
            status: Step::FAILED,
            error: $ending->error ?? Utf8::fit($cause->getMessage(), Ending::MAX_ERROR_BYTES),
            text: Utf8::fit($text, self::MAX_FAILED_TEXT_BYTES),
            once: $once,
            retryable: !$once && $ending->retry !== false,
            retryAfterSeconds: $once ? null : $ending->retryAfterSeconds,
        ));
    }

    private function record(Step $step): void
    {
        $this->calls->record($step);
        $this->journal->add($step);
        $this->replay->reachUnrecorded();
    }

    /** Leaves the handler after $handOver, or returns where that cannot be done. */
    private function leave(\Closure $handOver): void
    {
        $cannotRunAgain = static fn (array $step): bool => $step[1] !== StepKind::Replayable;
        if (array_filter($this->running, $cannotRunAgain) !== []) {
            return;
        }
        // A changed handler is left too, and its attempt then fails. An exception could be caught.
        $mismatch = $this->replay->mismatch();
        $this->fiber->leave($mismatch === null ? $handOver : fn () => $this->monitor->defer($mismatch));
    }

    /** The same JSON value with its keys in order. */
    private static function sorted(mixed $value): mixed
    {
        if (!is_array($value)) {
            return $value;
        }
        ksort($value, SORT_STRING);
        return array_map(self::sorted(...), $value);
    }
}
