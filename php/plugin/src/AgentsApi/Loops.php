<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

/**
 * Follows the conversation loop by its events.
 *
 * A summary of the history, or a tool that consults another agent, runs a loop of its own inside the turn's. Both fire
 * the same hooks, and only the outer one is for the page.
 */
final class Loops
{
    private int $depth = 0;
    private bool $hasStarted = false;
    private bool $awaitsModel = false;

    /** Notes an event of `agents_api_loop_event`, and returns whether it is the outer loop's. */
    public function observe(string $event, array $payload): bool
    {
        $turn = $payload['turn'] ?? 0;
        $this->hasStarted = true;
        if ($event === 'turn_started' && $turn === 1) {
            $this->depth++;
        }
        $isOuter = $this->depth <= 1;
        if ($isOuter) {
            $this->awaitsModel = $event === 'turn_started';
        }
        // A loop that ends before its first turn was never counted.
        if (($event === 'completed' || $event === 'failed') && $turn > 0) {
            $this->depth--;
        }
        return $isOuter;
    }

    /** False for a runtime that does not use the loop. */
    public function hasStarted(): bool
    {
        return $this->hasStarted;
    }

    /** Whether the outer loop has begun a turn, and has had no reply from its model yet. */
    public function awaitsModel(): bool
    {
        return $this->depth === 1 && $this->awaitsModel;
    }
}
