<?php

declare(strict_types=1);

namespace Runctl\WordPress\Health;

use Runctl\Http\Loopback;
use Runctl\Http\Request;
use Runctl\Http\TransportException;
use Runctl\Http\WordPressTransport;
use Runctl\WordPress\Script;

/** Finds what would keep the site's pages from calling the server. A browser says so only in its console. */
// phpcs:disable Generic.Files.LineLength -- translators need each sentence whole
final class BrowserAccess
{
    /** The cause and what to do about it, or null if there is none. */
    public static function problem(): ?string
    {
        $page = Origin::of(home_url());
        $server = Origin::of((string) Script::serverUrl());
        if (Loopback::matches($server) && !Loopback::matches($page) && wp_get_environment_type() !== 'local') {
            /* translators: %s: a URL. */
            return sprintf(__('Pages call the server at %s, which only this machine can reach. Define RUNCTL_PUBLIC_URL in wp-config.php as its public address.', 'runctl'), $server);
        }
        if (str_starts_with($page, 'https:') && str_starts_with($server, 'http:') && !Loopback::matches($server)) {
            /* translators: %s: a URL. */
            return sprintf(__('Pages on HTTPS may not call the server at %s. Define RUNCTL_PUBLIC_URL in wp-config.php as its HTTPS address.', 'runctl'), $server);
        }
        if ($page !== $server && self::refusesOrigin($page)) {
            /* translators: %s: an origin, such as https://example.com. */
            return sprintf(__('The server does not allow calls from this site\'s pages. Restart it with --cors-origin %s.', 'runctl'), $page);
        }
        return null;
    }

    /** Sends the preflight that a browser would. */
    private static function refusesOrigin(string $origin): bool
    {
        $preflight = new Request(
            method: 'OPTIONS',
            url: untrailingslashit(RUNCTL_URL) . '/v1/chat',
            headers: ['Origin' => $origin, 'Access-Control-Request-Method' => 'POST'],
            body: null,
            timeout: 5,
            repeatable: true,
        );
        try {
            return (new WordPressTransport())->send($preflight)->status !== 204;
        } catch (TransportException) {
            return false; // That says nothing about origins.
        }
    }
}
