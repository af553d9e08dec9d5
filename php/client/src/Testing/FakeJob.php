<?php

declare(strict_types=1);

namespace Runctl\Testing;

use Runctl\Http\Connection;
use Runctl\RunStatus;
use Runctl\Steps\Step;
use Runctl\Work\RunOutput;

/**
 * One message as the server would keep it: its journal, and its latest run.
 *
 * @internal
 */
final class FakeJob
{
    public RunStatus $status = RunStatus::Queued;
    public int $attempt = 1;
    public string $runId;
    /** @var list<array<string, mixed>> */
    public array $events = [];
    /** @var array<string, mixed>|null */
    public ?array $pause = null;
    public ?string $error = null;
    public bool $retriesItself = true;

    /** @var array<string, array<string, mixed>> */
    private array $steps = [];
    private ?string $continues = null;
    /** @var array<string, mixed>|null */
    private ?array $resumed = null;

    /** @param array<string, mixed> $message */
    public function __construct(public readonly array $message, private readonly int $maxAttempts)
    {
        $this->startRun(1);
    }

    public function isReady(): bool
    {
        return $this->status === RunStatus::Queued;
    }

    /** @return array<string, mixed> */
    public function take(): array
    {
        $this->status = RunStatus::Running;
        return $this->run() + [
            'claim_token' => 'claim_test',
            'message' => $this->message + ['run_id' => $this->runId, 'attempt' => $this->attempt],
            'resumed' => $this->resumed,
            'steps' => array_values($this->steps),
            'continues' => $this->continues,
        ];
    }

    /** @return array<string, mixed> */
    public function run(): array
    {
        return [
            'run_id' => $this->runId,
            'session_id' => $this->message['session_id'],
            'status' => $this->status->value,
            'started_at' => $this->message['created_at'],
            'updated_at' => $this->message['created_at'],
            'message_id' => $this->message['queued_message_id'],
            'attempt' => $this->attempt,
        ];
    }

    /** @return array<string, mixed> */
    public function turn(): array
    {
        $tools = [];
        foreach ($this->events as $event) {
            $tool = $event['metadata'] ?? [];
            if (isset($tool['id']) && in_array($event['type'], ['tool_call', 'tool_result'], true)) {
                $tools[$tool['id']] = $tool + ($tools[$tool['id']] ?? ['name' => '', 'input' => [], 'result' => null]);
            }
        }
        $texts = ['message' => $this->message['message'], 'reply' => $this->reply()];
        return $this->run() + $texts + ['tools' => array_values($tools)];
    }

    public function reply(): string
    {
        $isText = static fn (array $event): bool => $event['type'] === RunOutput::TEXT_TYPE;
        return implode(array_column(array_filter($this->events, $isText), 'message'));
    }

    /**
     * @param array<string, mixed> $event
     * @return array<string, mixed>
     */
    public function append(array $event): array
    {
        $event = ['id' => (string) count($this->events), 'created_at' => $this->message['created_at']] + $event;
        $this->events[] = $event;
        return $event;
    }

    /** @param array<string, mixed> $step */
    public function record(array $step): void
    {
        $once = $step['status'] === Step::BEGUN || isset($this->steps[$step['name']]);
        $this->steps[$step['name']] = ['once' => $once] + $step;
    }

    /** Makes the run ready to go on from $step. */
    public function continueAt(?string $step): void
    {
        $this->continues = $step;
        $this->status = RunStatus::Queued;
    }

    /** @param array<string, mixed> $pause The body of the call. */
    public function pause(array $pause): void
    {
        $this->pause = ['id' => Connection::random('pause_')] + $pause;
        $this->status = RunStatus::from($pause['status']);
    }

    /** @param array<string, mixed> $answer */
    public function resume(array $answer): void
    {
        $pause = $this->pause;
        if ($pause === null) {
            throw new \LogicException("Nothing asks for an answer: {$this->describe()}");
        }
        if (isset($pause['step'])) {
            $asked = ['name' => $pause['step'], 'request' => $pause['request']];
            $this->record($asked + ['status' => Step::DONE, 'result' => $answer]);
        }
        $this->pause = null;
        $this->resumed = ['answer' => $answer] + $pause;
        $this->continueAt($pause['step'] ?? null);
    }

    public function finish(RunStatus $status, ?string $error = null, bool $retry = true): void
    {
        $this->status = $status;
        $this->error = $error;
        if ($this->hasFailed() && $retry && $this->retriesItself && $this->attempt < $this->maxAttempts) {
            $this->startRun($this->attempt + 1);
        }
    }

    public function retry(): void
    {
        if (!$this->hasFailed()) {
            throw new \LogicException("The message has not failed: {$this->describe()}");
        }
        $this->startRun(1);
    }

    private function hasFailed(): bool
    {
        return $this->status === RunStatus::Failed || $this->status === RunStatus::Stalled;
    }

    private function describe(): string
    {
        return trim("the job is {$this->status->value}. $this->error");
    }

    private function startRun(int $attempt): void
    {
        $this->attempt = $attempt;
        $this->runId = Connection::random('run_');
        $this->events = [];
        $this->error = null;
        $this->resumed = null;
        $this->retriesItself = true;
        $this->continueAt(null);
        while ((end($this->steps)['status'] ?? null) === Step::FAILED && !end($this->steps)['once']) {
            array_pop($this->steps);
        }
    }
}
