<?php

declare(strict_types=1);

namespace Runctl\Http;

/**
 * WordPress's HTTP API for a loopback URL: past every proxy, and with the usual hooks.
 *
 * @internal
 */
final class WordPressLoopback extends \WP_Http
{
    /** @param array<string, mixed> $args */
    public function request(mixed $url, mixed $args = []): mixed
    {
        $skipSiteProxy = static fn (mixed $use, mixed $to): mixed => $to === $url ? false : $use;
        $skipEnvironmentProxy = static function (\CurlHandle $curl, mixed $args, mixed $to) use ($url): void {
            if ($to === $url) {
                curl_setopt($curl, CURLOPT_PROXY, '');
            }
        };
        add_filter('pre_http_send_through_proxy', $skipSiteProxy, PHP_INT_MAX, 2);
        add_action('http_api_curl', $skipEnvironmentProxy, PHP_INT_MAX, 3);
        try {
            return parent::request($url, $args);
        } finally {
            remove_filter('pre_http_send_through_proxy', $skipSiteProxy, PHP_INT_MAX);
            remove_action('http_api_curl', $skipEnvironmentProxy, PHP_INT_MAX);
        }
    }

    /** WP_HTTP_BLOCK_EXTERNAL knows this machine only by the name `localhost`, and has no filter for others. */
    // phpcs:ignore PSR1.Methods.CamelCapsMethodName -- the name is WordPress's
    public function block_request(mixed $uri): bool
    {
        return parent::block_request($uri) && parent::block_request('http://localhost/');
    }
}
