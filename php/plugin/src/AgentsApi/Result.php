<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use Runctl\DoNotRetry;
use Runctl\Message;

/** What a runtime's return value means for its job. */
final class Result
{
    /** The statuses of an error that may be gone by the next attempt, besides those from 500 on. */
    private const TRANSIENT_STATUSES = [408, 409, 423, 429];

    private function __construct(public readonly string $reply, public readonly string $status)
    {
    }

    /** @throws \RuntimeException If the runtime has failed. Its class says whether and when to try again. */
    public static function of(mixed $result, Message $message): self
    {
        if ($result instanceof \WP_Error) {
            throw self::failure($result, $message);
        }
        if (!is_array($result)) {
            throw new DoNotRetry('The runtime of agents-api returned neither an array nor a WP_Error.');
        }
        $outcome = $result['run_outcome'] ?? [];
        $status = $outcome['status'] ?? $result['status'] ?? 'completed';
        if ($status === 'failed') {
            $cause = $outcome['failure']['message'] ?? 'The runtime of agents-api failed.';
            throw ($outcome['retryable'] ?? true) ? new \RuntimeException($cause) : new DoNotRetry($cause);
        }
        $reply = (string) ($result['reply'] ?? '');
        $isCompleted = (bool) ($result['completed'] ?? true);
        // The loop's reply is the last text of the whole conversation, which may be an earlier turn's.
        $isStale = self::isStale($reply, $result['messages'] ?? [], $message->message) ?? !$isCompleted;
        return new self(
            reply: $isStale ? '' : $reply,
            status: $status === 'completed' && ($isStale || !$isCompleted) ? 'incomplete' : $status,
        );
    }

    private static function failure(\WP_Error $error, Message $message): \RuntimeException
    {
        if ($error->get_error_code() === 'session_lock_contention') {
            return SessionLock::retryAfter($message->sessionId);
        }
        $data = $error->get_error_data();
        $status = is_array($data) ? (int) ($data['status'] ?? 500) : 500;
        $cause = "{$error->get_error_message()} ({$error->get_error_code()})";
        return $status >= 500 || in_array($status, self::TRANSIENT_STATUSES, true)
            ? new \RuntimeException($cause)
            : new DoNotRetry($cause);
    }

    /** Whether $reply comes before $question in the transcript. Null if the transcript does not tell. */
    private static function isStale(string $reply, array $transcript, string $question): ?bool
    {
        $lines = array_map(static fn (array $m): array => [$m['role'] ?? null, $m['content'] ?? null], $transcript);
        $asked = array_keys($lines, ['user', trim($question)], true);
        $replied = array_keys($lines, ['assistant', $reply], true);
        return $asked === [] || $replied === [] ? null : max($replied) < max($asked);
    }
}
