<?php

declare(strict_types=1);

namespace Runctl\WordPress;

/** Makes runctl.js, which the server serves, available to pages. */
final class Script
{
    public function register(): void
    {
        add_action('init', static function (): void {
            // Script modules came with WordPress 6.5.
            if (function_exists('wp_register_script_module') && self::serverUrl() !== null) {
                // No version, since browsers check their copy with the server at each use.
                wp_register_script_module('runctl', self::url(), [], null);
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
        return array_filter([
            'module' => self::url(),
            'sessionId' => $sessionId,
            'workspace' => $workspace,
            'tokenUrl' => rest_url('runctl/v1/token'),
            // A visitor needs none, and one in a cached page would expire.
            'headers' => is_user_logged_in() ? ['X-WP-Nonce' => wp_create_nonce('wp_rest')] : null,
        ], static fn (mixed $value): bool => $value !== null);
    }

    private static function url(): string
    {
        return self::serverUrl() . '/runctl.js';
    }
}
