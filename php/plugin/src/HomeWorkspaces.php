<?php

declare(strict_types=1);

namespace Runctl\WordPress;

/**
 * Remembers the names that the workspace `site:<home URL>` has had on the current site.
 *
 * They are kept in hex, so that the search and replace that follows a move leaves them as they were, and under the
 * site's id, so that a duplicate within a network does not inherit them.
 */
final class HomeWorkspaces
{
    public const OPTION = '_runctl_home_workspaces';

    private const MAX_NAMES = 10;

    public static function current(): string
    {
        return 'site:' . untrailingslashit(home_url());
    }

    /** @return list<string> The latest first. */
    public static function former(): array
    {
        return array_values(array_diff(array_reverse(self::known()), [self::current()]));
    }

    public static function remember(): void
    {
        $names = self::known();
        if (!in_array(self::current(), $names, true)) {
            // The first always stays: a WP_HOME that follows the request could bring any number of others.
            array_splice($names, 1, max(0, count($names) + 1 - self::MAX_NAMES));
            $names[] = self::current();
            update_option(self::OPTION, [get_current_blog_id() => array_map(bin2hex(...), $names)]);
        }
    }

    /** @return list<string> */
    private static function known(): array
    {
        return array_map(hex2bin(...), get_option(self::OPTION)[get_current_blog_id()] ?? []);
    }
}
