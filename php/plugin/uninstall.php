<?php

/** Deletes what the plugin has stored. The server's rows stay, since a server may still be using them. */

declare(strict_types=1);

defined('WP_UNINSTALL_PLUGIN') || exit;

require_once __DIR__ . '/src/CopyGuard.php';
require_once __DIR__ . '/src/HomeWorkspaces.php';
require_once __DIR__ . '/src/Page/CurrentSession.php';
require_once __DIR__ . '/src/Privacy/UserDeletion.php';
require_once __DIR__ . '/src/Workspaces.php';

(static function (): void {
    global $wpdb;

    /** @return list<string> The values of a column that begin with any of the prefixes. */
    $find = static function (string $table, string $column, string ...$prefixes) use ($wpdb): array {
        $query = "SELECT DISTINCT $column FROM $table WHERE $column LIKE %s";
        $select = static fn (string $prefix) => $wpdb->get_col($wpdb->prepare($query, $wpdb->esc_like($prefix) . '%'));
        return array_merge(...array_map($select, $prefixes));
    };
    $transients = ['_transient_runctl_', '_transient_timeout_runctl_'];
    $siteTransients = ['_site_transient_runctl_', '_site_transient_timeout_runctl_'];

    $sessions = $find($wpdb->usermeta, 'meta_key', Runctl\WordPress\Page\CurrentSession::USER_META_PREFIX);
    $places = [Runctl\WordPress\Workspaces::USER_META, Runctl\WordPress\Workspaces::SITES_META];
    foreach ([...$places, ...$sessions] as $key) {
        delete_metadata('user', 0, $key, '', true);
    }
    $networkOptions = is_multisite() ? $find($wpdb->sitemeta, 'meta_key', ...$siteTransients) : [];
    foreach (is_multisite() ? get_networks(['fields' => 'ids']) : [null] as $network) {
        foreach ([Runctl\WordPress\CopyGuard::OPTION, ...$networkOptions] as $option) {
            delete_network_option($network, $option);
        }
    }
    $cleanSite = static function () use ($wpdb, $find, $transients, $siteTransients): void {
        delete_option(Runctl\WordPress\HomeWorkspaces::OPTION);
        wp_unschedule_hook(Runctl\WordPress\Privacy\UserDeletion::RETRY);
        foreach ($find($wpdb->options, 'option_name', ...$transients, ...$siteTransients) as $option) {
            delete_option($option);
        }
    };
    if (!is_multisite()) {
        $cleanSite();
        return;
    }
    foreach (get_sites(['fields' => 'ids', 'number' => 0]) as $site) {
        switch_to_blog($site);
        $cleanSite();
        restore_current_blog();
    }
})();
