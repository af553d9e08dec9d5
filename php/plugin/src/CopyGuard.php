<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\Client;
use Runctl\UnavailableException;
use Runctl\WordPress\Admin\Access;

/**
 * Stops a copy of a site, such as a staging clone with the same constants, from using the original's server.
 *
 * An option records the database, and the home URL at which the plugin last worked on it. They are hashed, so that
 * the search and replace that follows a copy leaves them as they were. On a network, the main site stands for all.
 */
final class CopyGuard
{
    public const OPTION = '_runctl_installation';

    private const CONFIRM = 'runctl_confirm_site';
    /** A WP_HOME that follows the request gives one database several, which an administrator confirms in turn. */
    private const MAX_HOMES = 10;
    /** The server reads a value with this prefix from the option of the same name. */
    private const PROBE_PREFIX = 'datamachine_schedule_generation_runctl_probe_';

    public function register(): void
    {
        add_action('admin_post_' . self::CONFIRM, $this->confirm(...));
    }

    /** @throws UnavailableException With `site_copied`, or as the server's client does if it has to be asked. */
    public static function check(Client $client): void
    {
        $record = get_site_option(self::OPTION);
        if (in_array(self::home(), self::homesIn($record), true)) {
            return;
        }
        // With no record, only a server's marker suggests that the site has had another server, or is a copy.
        $isFirstUse = $record === false && Marker::layout() === null;
        if (!$isFirstUse && !self::serverReadsThisDatabase($client)) {
            throw new UnavailableException(
                'This site may be a copy: its address or database has changed, and runctl does not read this database. '
                . 'Give it a server of its own, or have an administrator confirm it under Tools > Site Health.',
                'site_copied',
            );
        }
        // Earlier homes are dropped: a staging copy often gets the address at which the site was built.
        self::record([self::home()]);
    }

    /** The button with which an administrator confirms a move, as HTML. */
    public static function confirmButton(): string
    {
        if (!Access::coversAll()) {
            return '<p>' . esc_html__('Only an administrator of the network can confirm it.', 'runctl') . '</p>';
        }
        return sprintf(
            '<p><a class="button" href="%s">%s</a></p>',
            esc_url(wp_nonce_url(admin_url('admin-post.php?action=' . self::CONFIRM), self::CONFIRM)),
            esc_html__('This is the real site: connect it', 'runctl'),
        );
    }

    private function confirm(): never
    {
        if (!Access::coversAll()) {
            wp_die(esc_html__('You are not allowed to connect this site.', 'runctl'), 403);
        }
        check_admin_referer(self::CONFIRM);
        self::record([self::home(), ...self::homesIn(get_site_option(self::OPTION))]);
        wp_safe_redirect(wp_get_referer() ?: admin_url('site-health.php'), 303);
        exit;
    }

    /** Writes only here, so that a copy leaves nothing in the original. */
    private static function serverReadsThisDatabase(Client $client): bool
    {
        global $wpdb;

        $table = $wpdb->get_blog_prefix(get_main_site_id()) . 'options';
        $name = self::PROBE_PREFIX . bin2hex(random_bytes(16));
        $wpdb->insert($table, ['option_name' => $name, 'option_value' => 'here', 'autoload' => 'no']);
        try {
            return $client->forSite(get_main_site_id())->getValue($name) === 'here';
        } finally {
            $wpdb->delete($table, ['option_name' => $name]);
        }
    }

    /** @param list<string> $homes The latest first. */
    private static function record(array $homes): void
    {
        update_site_option(self::OPTION, [self::database() => array_slice(array_unique($homes), 0, self::MAX_HOMES)]);
    }

    /** @return list<string> */
    private static function homesIn(mixed $record): array
    {
        return is_array($record) ? (array) ($record[self::database()] ?? []) : [];
    }

    private static function database(): string
    {
        return hash('sha256', implode("\0", [DB_HOST, DB_NAME, $GLOBALS['wpdb']->base_prefix]));
    }

    /** Not home_url(), which varies with the request's scheme and language. */
    private static function home(): string
    {
        $home = is_multisite() ? get_blog_option(get_main_site_id(), 'home') : get_option('home');
        return hash('sha256', untrailingslashit((string) $home));
    }
}
