<?php

declare(strict_types=1);

namespace Runctl\Testing;

use Runctl\Approver;
use Runctl\ConflictException;
use Runctl\Http\Connection;
use Runctl\Http\Json;
use Runctl\Http\Request;
use Runctl\Http\Response;
use Runctl\Http\Transport;
use Runctl\RunStatus;
use Runctl\Steps\Step;
use Runctl\Work\RunOutput;

/**
 * Answers a worker's calls from memory.
 *
 * @internal
 */
final class FakeServer implements Transport
{
    /** Leaves the handler that is running, where that can be done. */
    public \Closure $leaveHandler;

    /** @var list<FakeJob> */
    private array $jobs = [];
    /** Whether the worker of the latest take has crashed, so that nothing more is heard from it. */
    private bool $crashed = false;

    public function __construct(
        private readonly Script $script,
        private readonly string $owner,
        private readonly int $maxAttempts,
    ) {
    }

    /** @param array<string, mixed> $fields */
    public function enqueue(array $fields): void
    {
        if ($this->jobs !== [] && $this->job()->pause !== null) {
            throw new \LogicException('The last message waits for an answer. Call approve(), refuse() or resume().');
        }
        $this->jobs[] = new FakeJob($fields + [
            'queued_message_id' => Connection::random('queued_'),
            'session_id' => 'session_test',
            'created_at' => gmdate(DATE_ATOM),
        ], $this->maxAttempts);
    }

    /** The latest message's. */
    public function job(): FakeJob
    {
        return end($this->jobs) ?: throw new \LogicException('No message has been sent yet.');
    }

    public function take(): string
    {
        $this->crashed = false;
        return Json::encode($this->job()->take() + ['owner' => $this->owner]);
    }

    public function send(Request $request): Response
    {
        $path = $request->headers['Runctl-Path'];
        $fields = Json::decode($request->body ?? '{}');
        parse_str((string) parse_url($request->url, PHP_URL_QUERY), $query);
        $reply = match ($this->crashed ? 'crashed' : "$request->method " . basename($path)) {
            'crashed' => $this->crash(),
            'POST events' => $this->job()->append($fields),
            'POST heartbeat' => $this->heartbeat($fields),
            'POST steps' => $this->recordStep($fields),
            'POST infer' => $this->infer($fields),
            'POST pause' => $this->pause($fields),
            'POST finish' => $this->finish($fields),
            'GET turns' => $this->turns((int) ($query['limit'] ?? 20), $query['before'] ?? null),
            default => throw $this->script->mistake("A Conversation cannot answer $request->method $path."),
        };
        return $reply instanceof Response ? $reply : new Response(200, Json::encode($reply));
    }

    /** @param array<string, mixed> $fields */
    private function heartbeat(array $fields): array
    {
        if (($fields['retry_by'] ?? null) === Approver::Operator->value) {
            $this->job()->retriesItself = false;
        }
        return $this->job()->run();
    }

    /** @param array<string, mixed> $step */
    private function recordStep(array $step): array
    {
        $hasRun = $step['status'] !== Step::BEGUN;
        if ($hasRun) {
            $this->crashIfDue('inside', $step['name']);
        }
        $this->job()->record($step);
        if ($hasRun) {
            $this->crashIfDue('after', $step['name']);
        }
        return $step;
    }

    /** @param array<string, mixed> $request */
    private function infer(array $request): array|Response
    {
        $outcome = $this->script->callModel($request);
        if ($outcome === null) {
            $problem = ['code' => 'budget_exceeded', 'detail' => 'The budget is spent', 'scope' => 'owner'];
            return new Response(429, Json::encode($problem + ['request_id' => 'test']));
        }
        $text = $request['show'] ? $outcome['text'] ?? '' : '';
        if ($text !== '') {
            $this->job()->append(['type' => RunOutput::TEXT_TYPE, 'message' => $text]);
        }
        $step = ['name' => $request['step'], 'text' => $text] + $outcome;
        if (isset($request['wait'])) {
            return $this->recordStep($step);
        }
        try {
            $this->recordStep($step);
            $this->job()->continueAt($step['name']);
        } catch (ConflictException) {
            // The crash is the server's, and the handler is gone by then.
        }
        return [];
    }

    /** @param array<string, mixed> $fields */
    private function pause(array $fields): array
    {
        $this->job()->pause($fields);
        return $this->job()->run();
    }

    /** @param array<string, mixed> $fields */
    private function finish(array $fields): array
    {
        $status = RunStatus::from($fields['status'] ?? RunStatus::Completed->value);
        $this->job()->finish($status, $fields['error'] ?? null, $fields['retry'] ?? true);
        return $this->job()->run();
    }

    /** @param string|null $cursor The job's run id, or how many turns lie before the page's end. */
    private function turns(int $limit, ?string $cursor): array
    {
        $before = $cursor === $this->job()->runId ? count($this->jobs) - 1 : (int) ($cursor ?? count($this->jobs));
        $first = max(0, $before - $limit);
        $jobs = array_slice($this->jobs, $first, $before - $first);
        $turns = array_map(static fn (FakeJob $job): array => $job->turn(), $jobs);
        return ['turns' => $turns, 'before' => $first === 0 ? '' : (string) $first];
    }

    private function crashIfDue(string $when, string $step): void
    {
        if ($this->script->takeCrash($when, $step)) {
            $this->crashed = true;
            $this->job()->finish(RunStatus::Stalled);
            $this->crash();
        }
    }

    private function crash(): never
    {
        ($this->leaveHandler)();
        throw new ConflictException('The worker has crashed.', 'run_finished');
    }
}
