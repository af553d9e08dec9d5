<?php

declare(strict_types=1);

namespace Runctl\WordPress\Privacy;

/**
 * The scopes that an eraser or an exporter has still to do, between WordPress's calls of it.
 *
 * They wait in a transient, and are worked out again if that is lost.
 */
final class Progress
{
    /**
     * Calls $step with the user's next scope, and returns whether that was the last.
     *
     * @param string $task `erasing` or `exporting`.
     * @param int $page WordPress's count of its calls, from 1.
     * @param \Closure(Scope): list<Scope> $step Returns what is left of its scope.
     */
    public static function advance(string $task, int $userId, int $page, \Closure $step): bool
    {
        $transient = "runctl_{$task}_$userId";
        $scopes = ($page > 1 ? get_transient($transient) : false) ?: Scope::allOf($userId);
        $scopes = [...$step($scopes[0]), ...array_slice($scopes, 1)];
        if ($scopes !== []) {
            set_transient($transient, $scopes, HOUR_IN_SECONDS);
            return false;
        }
        delete_transient($transient);
        return true;
    }
}
