<?php

declare(strict_types=1);

namespace Runctl\WordPress;

/**
 * Reads the rows that runctl shares with agents-api and Data Machine from the database, every time.
 *
 * WordPress caches an option, and its absence, until PHP itself changes it: for the whole request, and with a
 * persistent object cache for ever. It would never see what runctl writes.
 */
final class FreshRows
{
    private const WORKSPACE_STATE = 'agents_api_chat_run_control_workspace_';
    private const LEASE = '/^datamachine_(worker_runtime_lock($|_)|pipeline_ai_lease_|schedule_lock_)/';
    private const STATE = '/^(agents_api_chat_run_control($|_workspace_)|datamachine_schedule_generation_)/';

    public function __construct(private readonly ReleaseGuard $guard)
    {
    }

    public function register(): void
    {
        $this->guard->register();
        add_filter('pre_option', [$this, 'option'], 10, 3);
        if (!is_multisite()) {
            return;
        }
        if (version_compare($GLOBALS['wp_version'], '6.9', '>=')) {
            add_filter('pre_site_option', [$this, 'networkOption'], 10, 4);
        } else {
            add_action('all', [$this, 'hookByName']);
        }
    }

    /** Filters `pre_option`. */
    public function option(mixed $pre, mixed $name, mixed $default): mixed
    {
        global $wpdb;

        if ($pre !== false || !is_string($name)) {
            return $pre;
        }
        $isLease = preg_match(self::LEASE, $name) === 1;
        if (!$isLease && preg_match(self::STATE, $name) !== 1) {
            return false;
        }
        $row = $wpdb->get_row(
            $wpdb->prepare("SELECT option_value FROM $wpdb->options WHERE option_name = %s LIMIT 1", $name),
        );
        if ($wpdb->last_error !== '') {
            // A failed read does not mean a missing row; the cached copy is the better answer.
            return false;
        }
        if ($row === null) {
            // False tells WordPress to go on to its cache, so that must not hold the row either.
            if ($default === false) {
                wp_cache_delete($name, 'options');
            }
            return $default;
        }
        self::forgetAbsence($name, 'notoptions', 'options');
        if ($isLease) {
            $this->guard->saw($name, $row->option_value);
        }
        return apply_filters("option_$name", maybe_unserialize($row->option_value), $name);
    }

    /** Filters `pre_site_option`. */
    public function networkOption(mixed $pre, mixed $name, int $network, mixed $default): mixed
    {
        global $wpdb;

        if ($pre !== false || !is_string($name) || !str_starts_with($name, self::WORKSPACE_STATE)) {
            return $pre;
        }
        $row = $wpdb->get_row($wpdb->prepare(
            "SELECT meta_value FROM $wpdb->sitemeta WHERE site_id = %d AND meta_key = %s ORDER BY meta_id LIMIT 1",
            $network,
            $name,
        ));
        if ($wpdb->last_error !== '') {
            return false;
        }
        if ($row === null) {
            if ($default === false) {
                wp_cache_delete("$network:$name", 'site-options');
            }
            return $default;
        }
        self::forgetAbsence($name, "$network:notoptions", 'site-options');
        return apply_filters("site_option_$name", maybe_unserialize($row->meta_value), $name, $network);
    }

    /**
     * Before 6.9 there is only a filter for each name, and these names end in a hash that we cannot foresee.
     * The `all` hook runs just before that filter is looked up.
     */
    public function hookByName(mixed $hook): void
    {
        if (is_string($hook) && str_starts_with($hook, 'pre_site_option_' . self::WORKSPACE_STATE)) {
            add_filter($hook, [$this, 'networkOption'], 10, 4);
        }
    }

    /** add_option() trusts the list of absent names, and would write over a row that runctl has created. */
    private static function forgetAbsence(string $name, string $key, string $group): void
    {
        $absent = wp_cache_get($key, $group);
        if (is_array($absent) && isset($absent[$name])) {
            unset($absent[$name]);
            wp_cache_set($key, $absent, $group);
        }
    }
}
