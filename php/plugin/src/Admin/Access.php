<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

/** Whose state the current user may see and change: a site's own, or with the right to manage the network, all of it. */
final class Access
{
    public const CAPABILITY = 'manage_options';

    /** Workspaces belong to no one site. On a single site, its administrator is also the installation's. */
    public static function coversAll(): bool
    {
        return current_user_can(is_multisite() ? 'manage_network_options' : self::CAPABILITY);
    }

    public static function covers(int $site, ?string $workspace): bool
    {
        if ($site === get_current_blog_id()) {
            return $workspace === null ? current_user_can(self::CAPABILITY) : self::coversAll();
        }
        // One server serves every network of an installation.
        return is_multisite() && $site > 0 && self::coversAll()
            && get_site($site)?->network_id === get_current_network_id();
    }
}
