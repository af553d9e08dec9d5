<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\WordPress\Page\NonceRoute;

/** Makes runctl.js and <runctl-chat> available to pages. The plugin has its own copy, which loads in an outage too. */
final class Script
{
    /** The version is in the path, since a query would not reach the modules that a script imports. */
    private const FOLDER = 'assets/0.0.0-dev';

    public function register(): void
    {
        add_action('init', static function (): void {
            // Script modules came with WordPress 6.5.
            if (function_exists('wp_register_script_module')) {
                wp_register_script_module('runctl', self::url('runctl.js'), [], null);
            }
        });
    }

    /** Where browsers reach the server, or null if that is not defined. */
    public static function serverUrl(): ?string
    {
        $url = defined('RUNCTL_PUBLIC_URL') ? RUNCTL_PUBLIC_URL : (defined('RUNCTL_URL') ? RUNCTL_URL : null);
        return is_string($url) ? untrailingslashit($url) : null;
    }

    /** @return array<string, mixed> For connect(), with the module's own address as `module`. */
    public static function options(string $sessionId, ?string $workspace): array
    {
        $options = ['module' => self::url('runctl.js'), 'sessionId' => $sessionId];
        $options['tokenUrl'] = rest_url('runctl/v1/token');
        if ($workspace !== null) {
            $options['workspace'] = $workspace;
        }
        // A visitor needs no nonce, and one in a cached page would expire.
        if (is_user_logged_in()) {
            $options['headers'] = ['X-WP-Nonce' => wp_create_nonce('wp_rest')];
            $options['nonceUrl'] = NonceRoute::url();
        }
        return $options;
    }

    /** Has the page's footer load <runctl-chat>, once. */
    public static function loadChatElement(): void
    {
        add_action(is_admin() ? 'admin_footer' : 'wp_footer', [self::class, 'printChatElement']);
    }

    /** @internal */
    public static function printChatElement(): void
    {
        wp_print_script_tag(['type' => 'module', 'src' => self::url('runctl-chat.js')]);
    }

    private static function url(string $file): string
    {
        return plugins_url(self::FOLDER . "/$file", __DIR__);
    }
}
