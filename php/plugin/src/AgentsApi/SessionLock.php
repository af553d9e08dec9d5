<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use Runctl\RetryAfter;

/** The lock that a runtime holds on a conversation while it answers. A worker that dies leaves it to expire. */
final class SessionLock
{
    /** Data Machine's, and the default of agents-api's loop. */
    private const TTL_SECONDS = 300;

    /** Has the job wait until the lock has passed. The usual delays would use up its attempts in three seconds. */
    public static function retryAfter(string $sessionId): RetryAfter
    {
        $seconds = self::secondsLeftInDataMachine($sessionId) ?? self::TTL_SECONDS;
        return new RetryAfter($seconds + 1, 'The runtime has locked this conversation for another request.');
    }

    private static function secondsLeftInDataMachine(string $sessionId): ?int
    {
        global $wpdb;

        // The table is missing beside any other runtime.
        $suppressed = $wpdb->suppress_errors();
        $table = $wpdb->base_prefix . 'datamachine_chat_sessions';
        $query = $wpdb->prepare("SELECT transcript_lock_expires_at FROM $table WHERE session_id = %s", $sessionId);
        $row = $wpdb->get_row($query);
        $wpdb->suppress_errors($suppressed);
        return $row === null ? null : max(0, strtotime("$row->transcript_lock_expires_at UTC") - time());
    }
}
