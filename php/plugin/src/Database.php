<?php

declare(strict_types=1);

namespace Runctl\WordPress;

/** Turns the failures that wpdb only logs into exceptions. */
final class Database
{
    /** wpdb reconnects by itself after error 2006, but not after 4031, with which MySQL closes an idle connection. */
    public static function reconnect(): void
    {
        if (!$GLOBALS['wpdb']->check_connection(false)) {
            throw new \RuntimeException('Could not connect to WordPress\'s database.');
        }
    }

    /**
     * Returns what $read returns, unless one of its queries fails. WordPress would report that as nothing found.
     *
     * @param string $action What $read does, for the error.
     */
    public static function checked(string $action, \Closure $read): mixed
    {
        // Unlike last_error, this list outlasts the next query.
        $known = count($GLOBALS['EZSQL_ERROR'] ?? []);
        $result = $read();
        $error = $GLOBALS['EZSQL_ERROR'][$known]['error_str'] ?? null;
        return $error === null ? $result : throw new \RuntimeException("Could not $action: $error");
    }
}
