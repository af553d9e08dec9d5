<?php

/** Deletes what the plugin has stored. The server's rows stay, since a server may still be using them. */

declare(strict_types=1);

defined('WP_UNINSTALL_PLUGIN') || exit;

require_once __DIR__ . '/src/CopyGuard.php';
require_once __DIR__ . '/src/HomeWorkspaces.php';
require_once __DIR__ . '/src/Workspaces.php';

(static function (): void {
    global $wpdb;

    delete_metadata('user', 0, Runctl\WordPress\Workspaces::USER_META, '', true);
    foreach (is_multisite() ? get_networks(['fields' => 'ids']) : [null] as $network) {
        delete_network_option($network, Runctl\WordPress\CopyGuard::OPTION);
    }
    foreach (is_multisite() ? get_sites(['fields' => 'ids', 'number' => 0]) : [null] as $site) {
        $switched = $site !== null && switch_to_blog($site);
        delete_option(Runctl\WordPress\HomeWorkspaces::OPTION);
        // An erasure that was abandoned leaves a transient.
        $query = "SELECT option_name FROM $wpdb->options WHERE option_name LIKE '\_transient\_%runctl\_erasing\_%'";
        array_map(delete_option(...), $wpdb->get_col($query));
        if ($switched) {
            restore_current_blog();
        }
    }
})();
