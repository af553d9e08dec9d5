<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use AgentsAPI\AI\Channels\WP_Agent_Default_Chat_Handler;
use Runctl\DoNotRetry;
use Runctl\Message;
use Runctl\Worker;
use Runctl\WordPress\Model\Interceptor;

use function AgentsAPI\AI\Channels\agents_chat_permission;

/** Answers a job with the chat runtime that is registered with agents-api. */
final class Runtime
{
    private readonly Guard $guard;
    private readonly Loops $loops;
    private readonly EventRelay $relay;
    private readonly ModelCalls $modelCalls;

    private function __construct(private readonly Worker $worker, private readonly array $input)
    {
        $this->guard = new Guard($worker, $input);
        $this->loops = new Loops();
        $this->relay = new EventRelay($worker, $this->guard, $this->loops);
        $this->modelCalls = new ModelCalls($worker, $this->guard, $this->loops);
    }

    public static function isAvailable(): bool
    {
        return function_exists('AgentsAPI\AI\Channels\agents_chat_permission')
            && (has_filter('wp_agent_chat_stream_handler') || has_filter('wp_agent_chat_handler'));
    }

    public static function answer(Message $message, Worker $worker): void
    {
        $input = Input::of($worker->job);
        if (!agents_chat_permission($input)) {
            throw new DoNotRetry("agents-api does not let this owner chat with the agent \"{$input['agent']}\".");
        }
        $runtime = new self($worker, $input);
        $runtime->finish(Result::of($runtime->run(), $message));
    }

    private function run(): mixed
    {
        $hooks = [
            'agents_api_loop_event' => $this->relay->onLoopEvent(...),
            'agents_api_pre_tool_call_decision' => $this->guard->decideOnTool(...),
            'agents_api_provider_turn_retry_max_attempts' => $this->modelCalls->beforeDispatch(...),
            'wp_ai_client_after_generate_result' => $this->modelCalls->afterResult(...),
            'wp_before_execute_ability' => $this->beforeAbility(...),
        ];
        // Last, so that no other filter overrules a stop.
        foreach ($hooks as $hook => $callback) {
            add_filter($hook, $callback, PHP_INT_MAX, 2);
        }
        try {
            return Interceptor::during($this->call(...), $this->modelCalls->send(...));
        } finally {
            foreach ($hooks as $hook => $callback) {
                remove_filter($hook, $callback, PHP_INT_MAX);
            }
            // It takes the place of whatever the runtime has made of the stop.
            $this->guard->throwIfStopped();
        }
    }

    private function call(): mixed
    {
        $runtime = self::select($this->input);
        $input = $this->input + ['interrupt_source' => $this->guard->interruption(...)];
        $result = $runtime($input, $this->relay->onDelta(...));
        // Only the runtime knows the agent's settings. It gives this refusal before it has done anything.
        if (is_wp_error($result) && $result->get_error_code() === 'agents_chat_structured_output_incompatible') {
            return $runtime(['token_streaming' => false] + $input, $this->relay->onDelta(...));
        }
        return $result;
    }

    private function beforeAbility(string $name): void
    {
        if ($this->isUnannouncedTool($name)) {
            $this->guard->beforeTool();
        } else {
            $this->guard->checkpoint();
        }
    }

    /**
     * The loop announces its tools. A runtime without it may use any ability as one, once it has heard from a model.
     * Those that run earlier are its own business, as when Data Machine lists its step types.
     */
    private function isUnannouncedTool(string $ability): bool
    {
        return !$this->loops->hasStarted()
            && ($this->modelCalls->hasSeenCall() || $this->relay->hasWritten())
            && !(wp_get_ability($ability)?->get_meta()['annotations']['readonly'] ?? false);
    }

    /** Sends what has not been streamed. */
    private function finish(Result $result): void
    {
        $this->relay->sendStreamedCalls();
        if (!$this->relay->hasWritten() && !$this->modelCalls->hasStreamedLastTurn()) {
            $this->worker->write($result->reply);
        }
        if ($result->status !== 'completed') {
            $this->worker->emit('agent_outcome', metadata: ['status' => $result->status]);
        }
    }

    /** @return callable(array, callable): mixed */
    private static function select(array $input): callable
    {
        $streaming = apply_filters('wp_agent_chat_stream_handler', null, $input);
        $whole = apply_filters('wp_agent_chat_handler', null, $input);
        // agents-api's fallback streams, but must not take the place of a plugin's runtime that does not.
        $prefersWhole = self::isFallback($streaming) && is_callable($whole) && !self::isFallback($whole);
        return match (true) {
            is_callable($streaming) && !$prefersWhole => $streaming,
            is_callable($whole) => static fn (array $input): mixed => $whole($input),
            default => throw new DoNotRetry("agents-api has no runtime for the agent \"{$input['agent']}\"."),
        };
    }

    private static function isFallback(mixed $runtime): bool
    {
        return is_array($runtime) && ($runtime[0] ?? null) === WP_Agent_Default_Chat_Handler::class;
    }
}
