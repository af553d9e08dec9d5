<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use Runctl\InvalidRequestException;
use Runctl\Worker;

/** Turns a runtime's deltas, and the events of its loop, into a job's events. */
final class EventRelay
{
    private bool $hasWritten = false;
    /** @var array<array-key, array{name: string, arguments: string}> Tool calls whose deltas may still be coming. */
    private array $streamedCalls = [];
    /** @var array<array-key, true> By id. */
    private array $sentCalls = [];

    public function __construct(
        private readonly Worker $worker,
        private readonly Guard $guard,
        private readonly Loops $loops,
    ) {
    }

    public function hasWritten(): bool
    {
        return $this->hasWritten;
    }

    public function onDelta(array $delta): void
    {
        $type = $delta['type'] ?? 'content';
        $text = (string) ($delta['text'] ?? $delta['content'] ?? '');
        if ($type === 'tool_call' || $type === 'tool_argument') {
            $id = (string) ($delta['tool_call_id'] ?? '');
            $id = $id === '' && $type === 'tool_argument' ? array_key_last($this->streamedCalls) ?? '' : $id;
            $this->streamedCalls[$id] ??= ['name' => (string) ($delta['tool_name'] ?? ''), 'arguments' => ''];
            $this->streamedCalls[$id]['arguments'] .= $type === 'tool_argument' ? $text : '';
            // Without the loop, this is the only sign that a tool is about to run.
            if (!$this->loops->hasStarted()) {
                $this->guard->beforeTool();
            }
            $this->guard->checkpoint();
            return;
        }
        // The loop reports a call itself, with its secrets redacted, so its deltas wait for that.
        if (!$this->loops->hasStarted()) {
            $this->guard->run($this->sendStreamedCalls(...));
        }
        $this->hasWritten = $this->hasWritten || $text !== '';
        $this->guard->run(fn () => $this->worker->write($text));
    }

    /** It throws nothing, since that would only keep the event from the site's other observers. */
    public function onLoopEvent(string $event, array $payload = []): void
    {
        $isOuter = $this->loops->observe($event, $payload);
        if ($event === 'tool_call') {
            // Data Machine runs some tools before the loop asks for a decision.
            $this->guard->allows($this->guard->beforeTool(...));
        }
        $id = (string) ($payload['tool_call_id'] ?? '');
        $this->guard->allows(fn () => match ($isOuter ? $event : null) {
            'tool_call' => $this->sendCall($id, (string) $payload['tool_name'], $payload['parameters'] ?? null),
            // The loop tells its observers no more of a result than this.
            'tool_result' => $this->worker->emit($event, metadata: [
                'id' => $id,
                'result' => ['success' => $payload['success'] ?? null],
            ]),
            'approval_required', 'runtime_tool_pending' => $this->worker->emit($event, metadata: $payload),
            'transcript_lock_contention' => throw SessionLock::retryAfter((string) $payload['session_id']),
            default => $this->worker->checkpoint(),
        });
    }

    public function sendStreamedCalls(): void
    {
        foreach (array_diff_key($this->streamedCalls, $this->sentCalls) as $id => $call) {
            // A call that the loop has not reported has not been redacted either.
            $input = $this->loops->hasStarted() ? null : json_decode($call['arguments'], true);
            $this->sendCall((string) $id, $call['name'], $input);
        }
        $this->streamedCalls = [];
    }

    private function sendCall(string $id, string $name, mixed $input): void
    {
        $this->sentCalls[$id] = true;
        $call = ['id' => $id, 'name' => $name];
        try {
            $this->worker->emit('tool_call', metadata: $call + ['input' => $input ?: new \stdClass()]);
        } catch (InvalidRequestException) {
            $this->worker->emit('tool_call', metadata: $call); // Its input is too large for an event, or is not text.
        }
    }
}
