<?php

declare(strict_types=1);

namespace Runctl\Tests;

/** Stands in for the run control of agents-api, which believes a `session_owner` if nobody is logged in. */
// phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are agents-api's
final class RunControl
{
    /** @var list<string> */
    public static array $cancelled = [];

    public static function context_from_input(array $input): array
    {
        $user = is_user_logged_in() ? ['type' => 'user', 'key' => (string) get_current_user_id()] : null;
        return ['workspace' => null, 'owner' => $input['principal'] ?? $user ?? $input['session_owner'] ?? null];
    }

    public static function get_run(string $runId): ?array
    {
        return $runId === 'its-own' ? ['run_id' => $runId] : null;
    }

    public static function request_cancel(string $runId): void
    {
        self::$cancelled[] = $runId;
    }

    public static function cancellation_interrupt_message(string $runId): array
    {
        return ['role' => 'user', 'metadata' => ['interrupt_action' => 'cancel', 'run_id' => $runId]];
    }
}
