<?php

declare(strict_types=1);

namespace Runctl\Testing;

use Runctl\Client;
use Runctl\Event;
use Runctl\Http\Connection;
use Runctl\Job;
use Runctl\Message;
use Runctl\Pause;
use Runctl\RunStatus;
use Runctl\Worker;

/**
 * Runs a handler in a unit test, with no server and no model.
 *
 * The handler gets a real Worker, and is left and replayed as in production, so an effect outside a step happens more
 * than once. Attempts follow each other with no delay. A failed assertion passes through, also from inside a step.
 */
final class Conversation
{
    private readonly \Closure $handler;
    private readonly Script $script;
    private readonly FakeServer $server;
    private ?\Throwable $failedAssertion = null;

    /**
     * @param callable(Message, Worker): mixed $handler
     * @param string $owner As `type:key`.
     */
    public function __construct(callable $handler, string $owner = 'user:1', int $maxAttempts = 3)
    {
        $this->handler = $handler(...);
        $this->script = new Script();
        $this->server = new FakeServer($this->script, $owner, $maxAttempts);
    }

    /**
     * Adds the model's next replies, one for each call.
     *
     * @param string|array<string, mixed>|\Closure ...$replies Text, a provider's whole reply, or a closure that makes
     *     one of them from a call as modelRequests() gives it.
     */
    public function modelReplies(string|array|\Closure ...$replies): self
    {
        foreach ($replies as $reply) {
            $this->script->addReply($reply);
        }
        return $this;
    }

    /** Adds a model call that fails. */
    public function modelFails(string $error = 'The model is overloaded.', bool $retryable = true): self
    {
        $this->script->addFailure($error, $retryable);
        return $this;
    }

    /** Adds a model call that is refused for its budget. */
    public function exceedBudget(): self
    {
        $this->script->addBudgetRefusal();
        return $this;
    }

    /** Kills the worker, once, when the step has run and before it is recorded. */
    public function crashInside(string $step): self
    {
        $this->script->addCrash('inside', $step);
        return $this;
    }

    /** Kills the worker, once, as soon as the step is recorded. */
    public function crashAfter(string $step): self
    {
        $this->script->addCrash('after', $step);
        return $this;
    }

    /**
     * Sends a message, and works until it is answered, is paused or has failed for good.
     *
     * @param list<mixed> $attachments
     * @param array<string, mixed> $clientContext
     */
    public function send(string $message, string $agent = '', array $attachments = [], array $clientContext = []): self
    {
        $this->server->enqueue([
            'message' => $message,
            'agent' => $agent,
            'attachments' => $attachments,
            'client_context' => $clientContext,
        ]);
        return $this->work();
    }

    public function approve(): self
    {
        return $this->resume(['approved' => true]);
    }

    public function refuse(): self
    {
        return $this->resume(['approved' => false]);
    }

    /** @param array<string, mixed> $answer */
    public function resume(array $answer): self
    {
        $this->server->job()->resume($answer);
        return $this->work();
    }

    /** Retries the message that has failed, as a page's Retry does. */
    public function retry(): self
    {
        $this->server->job()->retry();
        return $this->work();
    }

    /** The status of the last message's last attempt, which the methods below describe too. */
    public function status(): RunStatus
    {
        return $this->server->job()->status;
    }

    public function attempt(): int
    {
        return $this->server->job()->attempt;
    }

    /** The text on the page. */
    public function reply(): string
    {
        return $this->server->job()->reply();
    }

    /**
     * What the handler and its model calls appended.
     *
     * @return list<Event>
     */
    public function events(): array
    {
        return array_map(Event::fromArray(...), $this->server->job()->events);
    }

    public function pause(): ?Pause
    {
        $pause = $this->server->job()->pause;
        return $pause === null ? null : Pause::fromArray($pause);
    }

    public function error(): ?string
    {
        return $this->server->job()->error;
    }

    /**
     * Every model call so far, with its body decoded.
     *
     * @return list<array{url: string, headers: array<string, string>, body: array, show: bool, budget?: array}>
     */
    public function modelRequests(): array
    {
        return $this->script->requests;
    }

    private function work(): self
    {
        // A failed attempt is logged, and PHPUnit would take that for output.
        $log = tmpfile();
        $previousLog = ini_set('error_log', stream_get_meta_data($log)['uri']);
        try {
            while ($this->server->job()->isReady()) {
                $this->runPass();
            }
        } finally {
            ini_set('error_log', (string) $previousLog);
        }
        return $this;
    }

    private function runPass(): void
    {
        $connection = new Connection('http://runctl.invalid', $this->server, Client::TIMEOUT, 0);
        $runner = (new Job($connection, $this->server->take(), Client::TTL_SECONDS))->newRunner();
        $this->server->leaveHandler = $runner->leaveHandler(...);
        $runner->observeSteps($this->noteAssertion(...));
        $runner->run(function (Message $message, Worker $worker): void {
            try {
                ($this->handler)($message, $worker);
            } catch (\Throwable $cause) {
                $this->noteAssertion($cause);
                throw $cause;
            }
        });
        [$failure, $this->failedAssertion] = [$this->failedAssertion ?? $this->script->takeMistake(), null];
        if ($failure !== null) {
            throw $failure;
        }
    }

    private function noteAssertion(\Throwable $cause): void
    {
        if ($cause instanceof \AssertionError || $cause instanceof \PHPUnit\Exception) {
            $this->failedAssertion ??= $cause;
        }
    }
}
