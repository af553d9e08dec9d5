<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use AgentsAPI\AI\WP_Agent_Chat_Run_Control;
use Runctl\DoNotRetry;
use Runctl\InvalidRequestException;
use Runctl\RunCancelled;
use Runctl\RunctlException;
use Runctl\Worker;

/**
 * Turns what a runtime of agents-api reports into a job's events, and stops the runtime once the job is over.
 *
 * The conversation loop catches what its observers, tools and providers throw. So the cause of a stop is kept, and is
 * thrown at each delta, before each tool and each call to a model, and when the runtime returns.
 */
final class EventRelay
{
    private ?\Exception $stop = null;
    private bool $hasWritten = false;
    private bool $inLoop = false;
    /** @var array<array-key, array{name: string, arguments: string}> Tool calls whose deltas may still be coming. */
    private array $streamedCalls = [];
    /** @var array<array-key, true> By id. */
    private array $sentCalls = [];

    public function __construct(private readonly Worker $worker, private readonly array $input)
    {
    }

    /** @param callable(array, callable): mixed $runtime */
    public function run(callable $runtime): mixed
    {
        $hooks = [
            'agents_api_loop_event' => $this->onLoopEvent(...),
            'wp_agent_provider_turn_dispatch' => $this->checkpoint(...),
            'wp_before_execute_ability' => $this->checkpoint(...),
        ];
        foreach ($hooks as $hook => $callback) {
            add_filter($hook, $callback, PHP_INT_MIN, 2);
        }
        try {
            $result = $runtime($this->input, $this->onDelta(...));
        } catch (\Throwable $e) {
            throw $this->stop ?? ($this->hasCalledTools() ? new DoNotRetry($e->getMessage(), previous: $e) : $e);
        } finally {
            foreach ($hooks as $hook => $callback) {
                remove_filter($hook, $callback, PHP_INT_MIN);
            }
        }
        return $this->stop === null ? $result : throw $this->stop;
    }

    public function hasCalledTools(): bool
    {
        return $this->sentCalls !== [] || $this->streamedCalls !== [];
    }

    /** Sends what the runtime has not streamed. */
    public function finish(string $reply, string $status): void
    {
        $this->sendStreamedCalls();
        if (!$this->hasWritten) {
            $this->worker->write($reply);
        }
        if ($status !== 'completed') {
            $this->worker->emit('agent_outcome', metadata: ['status' => $status]);
        }
    }

    private function onDelta(array $delta): void
    {
        $this->unlessStopped(function () use ($delta): void {
            $type = $delta['type'] ?? 'content';
            $text = (string) ($delta['text'] ?? $delta['content'] ?? '');
            if ($type === 'tool_call' || $type === 'tool_argument') {
                $id = (string) ($delta['tool_call_id'] ?? '');
                $id = $id === '' && $type === 'tool_argument' ? array_key_last($this->streamedCalls) ?? '' : $id;
                $this->streamedCalls[$id] ??= ['name' => (string) ($delta['tool_name'] ?? ''), 'arguments' => ''];
                $this->streamedCalls[$id]['arguments'] .= $type === 'tool_argument' ? $text : '';
                $this->worker->write('');
                return;
            }
            // The loop reports a call itself, with its secrets redacted, so its deltas wait for that.
            if (!$this->inLoop) {
                $this->sendStreamedCalls();
            }
            $this->hasWritten = $this->hasWritten || $text !== '';
            $this->worker->write($text);
        });
    }

    private function onLoopEvent(string $event, array $payload = []): void
    {
        $this->inLoop = true;
        $id = (string) ($payload['tool_call_id'] ?? '');
        try {
            $this->unlessStopped(fn () => match ($event) {
                'tool_call' => $this->sendCall($id, (string) $payload['tool_name'], $payload['parameters'] ?? null),
                // The loop tells its observers no more of a result than this.
                'tool_result' => $this->worker->emit($event, metadata: [
                    'id' => $id,
                    'result' => ['success' => $payload['success'] ?? null],
                ]),
                'approval_required', 'runtime_tool_pending' => $this->worker->emit($event, metadata: $payload),
                default => $this->worker->checkpoint(),
            });
        } catch (\Exception) {
            // Thrown here, it would only keep the event from the site's other observers.
        }
    }

    /** Filters and actions alike. */
    private function checkpoint(mixed $value): mixed
    {
        $this->unlessStopped($this->worker->checkpoint(...));
        return $value;
    }

    private function sendStreamedCalls(): void
    {
        foreach (array_diff_key($this->streamedCalls, $this->sentCalls) as $id => $call) {
            // A call that the loop has not reported has not been redacted either.
            $this->sendCall((string) $id, $call['name'], $this->inLoop ? null : json_decode($call['arguments'], true));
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

    private function unlessStopped(\Closure $step): void
    {
        if ($this->stop !== null) {
            throw $this->stop;
        }
        try {
            $step();
        } catch (RunCancelled | RunctlException $e) {
            $this->stop = $e instanceof RunCancelled || !$this->hasCalledTools()
                ? $e
                : new DoNotRetry($e->getMessage(), previous: $e);
            $this->cancelInAgentsApi();
            throw $e;
        }
    }

    /** A runtime that has registered the run with agents-api looks there for a cancel. For any other this does nothing. */
    private function cancelInAgentsApi(): void
    {
        $context = WP_Agent_Chat_Run_Control::context_from_input($this->input);
        if (is_array($context)) {
            WP_Agent_Chat_Run_Control::request_cancel($this->input['run_id'], $context['workspace'], $context['owner']);
        }
    }
}
