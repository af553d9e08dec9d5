<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\Process\OutputBuffers;

/**
 * WordPress as it was before a worker's first job, so that each job starts as a fresh request would.
 *
 * A handler that is cancelled, paused or left for a model call never reaches its own lines that clean up.
 */
final class RequestState
{
    private const GLOBALS = [
        '_GET', '_POST', '_COOKIE', '_REQUEST', '_SERVER', 'post', 'wp_query', 'wp_current_filter',
    ];

    /** @var array<string, \WP_Hook> */
    private readonly array $hooks;
    /** @var array<string, mixed> */
    private readonly array $globals;
    private readonly int $outputLevel;
    private readonly string $timezone;

    public function __construct()
    {
        // These start at their first use and never again, so the hooks that they add must be among those kept.
        rest_get_server();
        if (function_exists('wp_get_abilities')) {
            wp_get_abilities();
        }
        $this->hooks = self::copy($GLOBALS['wp_filter']);
        $this->globals = array_intersect_key($GLOBALS, array_flip(self::GLOBALS));
        $this->outputLevel = ob_get_level();
        $this->timezone = date_default_timezone_get();
    }

    /** Calls $job with nothing remembered from the database, and then undoes what it has left changed. */
    public function isolate(\Closure $job): void
    {
        self::reload();
        try {
            $job();
        } finally {
            $this->restore();
        }
    }

    private static function reload(): void
    {
        Database::reconnect();
        if (wp_cache_supports('flush_runtime')) {
            wp_cache_flush_runtime();
        }
        Database::checked('read the site\'s options', wp_load_alloptions(...));
        $GLOBALS['wp_roles'] = Database::checked('read the site\'s roles', static fn () => new \WP_Roles());
    }

    private function restore(): void
    {
        global $wpdb;

        OutputBuffers::discardAbove($this->outputLevel);
        restore_current_locale();
        date_default_timezone_set($this->timezone);
        wp_suspend_cache_addition(false);
        wp_suspend_cache_invalidation(false);
        $GLOBALS['wp_filter'] = self::copy($this->hooks);
        foreach (self::GLOBALS as $name) {
            $GLOBALS[$name] = $this->globals[$name] ?? null;
        }
        // An open transaction would keep its locks while the worker waits, and its snapshot for the next job.
        $suppressed = $wpdb->suppress_errors();
        $wpdb->query('ROLLBACK');
        $wpdb->suppress_errors($suppressed);
    }

    /**
     * @param array<string, \WP_Hook> $hooks
     * @return array<string, \WP_Hook>
     */
    private static function copy(array $hooks): array
    {
        return array_map(static fn (\WP_Hook $hook): \WP_Hook => clone $hook, $hooks);
    }
}
