<?php

declare(strict_types=1);

namespace Runctl\WordPress\Page;

/**
 * Gives a page the REST nonce of whoever is logged in now, or 204 if nobody is.
 *
 * It is on admin-ajax.php, which page caches leave alone and no other origin may read. WordPress's own action for
 * this answers a visitor with an error.
 */
final class NonceRoute
{
    private const ACTION = 'runctl-nonce';

    /** It has no origin, so that it is the page's, also where wp-admin has another. */
    public static function url(): string
    {
        return admin_url('admin-ajax.php?action=' . self::ACTION, 'relative');
    }

    public function register(): void
    {
        add_action('wp_ajax_' . self::ACTION, static fn () => wp_die(wp_create_nonce('wp_rest')));
        add_action('wp_ajax_nopriv_' . self::ACTION, static fn () => wp_die('', 204));
    }
}
