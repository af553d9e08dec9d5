<?php

declare(strict_types=1);

namespace Runctl\WordPress;

/** Reads the row in which a server records its layout. */
final class Marker
{
    /** The layout of the server that has used this database, or null if none has. */
    public static function layout(): ?string
    {
        global $wpdb;

        $table = $wpdb->get_blog_prefix(get_main_site_id()) . 'options';
        $marker = $wpdb->get_var("SELECT option_value FROM $table WHERE option_name = 'runctl_marker'");
        return json_decode((string) $marker, true)['data']['layout'] ?? null;
    }

    /** Only the `agents-api` layout has none. A server on another database leaves no row here, and has them. */
    public static function hasJobs(): bool
    {
        return self::layout() !== 'agents-api';
    }
}
