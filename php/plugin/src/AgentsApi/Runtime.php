<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use AgentsAPI\AI\Channels\WP_Agent_Default_Chat_Handler;
use Runctl\DoNotRetry;
use Runctl\Message;
use Runctl\RunctlException;
use Runctl\Worker;

use function AgentsAPI\AI\Channels\agents_chat_permission;

/** Answers a job with the chat runtime that is registered with agents-api. */
final class Runtime
{
    /** The statuses of an error that may be gone by the next attempt, besides those from 500 on. */
    private const TRANSIENT_STATUSES = [408, 409, 423, 429];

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
        $relay = new EventRelay($worker, $input);
        $result = $relay->run(self::runtimeFor($input));
        // Another attempt would call the tools again.
        $mayRetry = !$relay->hasCalledTools();
        if ($result instanceof \WP_Error) {
            $data = $result->get_error_data();
            $status = is_array($data) ? (int) ($data['status'] ?? 500) : 500;
            $isTransient = $status >= 500 || in_array($status, self::TRANSIENT_STATUSES, true);
            self::fail("{$result->get_error_message()} ({$result->get_error_code()})", $mayRetry && $isTransient);
        }
        if (!is_array($result)) {
            self::fail('The runtime of agents-api returned neither an array nor a WP_Error.', false);
        }
        $outcome = $result['run_outcome'] ?? [];
        $status = $outcome['status'] ?? $result['status'] ?? 'completed';
        if ($status === 'failed') {
            $cause = $outcome['failure']['message'] ?? 'The runtime of agents-api failed.';
            self::fail($cause, $mayRetry && ($outcome['retryable'] ?? true));
        }
        try {
            $relay->finish((string) ($result['reply'] ?? ''), $status);
            $worker->flush();
        } catch (RunctlException $e) {
            self::fail($e->getMessage(), $mayRetry);
        }
    }

    /** @return callable(array, callable): mixed */
    private static function runtimeFor(array $input): callable
    {
        $streaming = apply_filters('wp_agent_chat_stream_handler', null, $input);
        $whole = apply_filters('wp_agent_chat_handler', null, $input);
        // agents-api's fallback streams, but must not take the place of a plugin's runtime that does not.
        $yields = self::isFallback($streaming) && is_callable($whole) && !self::isFallback($whole);
        return match (true) {
            is_callable($streaming) && !$yields => $streaming,
            is_callable($whole) => static fn (array $input): mixed => $whole($input),
            default => throw new DoNotRetry("agents-api has no runtime for the agent \"{$input['agent']}\"."),
        };
    }

    private static function isFallback(mixed $runtime): bool
    {
        return is_array($runtime) && ($runtime[0] ?? null) === WP_Agent_Default_Chat_Handler::class;
    }

    private static function fail(string $cause, bool $retry): never
    {
        throw $retry ? new \RuntimeException($cause) : new DoNotRetry($cause);
    }
}
