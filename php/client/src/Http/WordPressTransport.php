<?php

declare(strict_types=1);

namespace Runctl\Http;

/**
 * Sends with WordPress's HTTP API, so the site's certificates, debugging tools and, beyond loopback, proxy apply.
 *
 * A worker's calls go past the API's hooks, with curl, by the route that the API chose before the handler ran.
 */
final class WordPressTransport implements Transport
{
    private const BEFORE_REQUEST = 'requests-requests.before_request';

    private static ?CurlTransport $direct = null;

    public function send(Request $request): Response
    {
        if (SiteHooks::areBypassed() && Route::isKnownFor($request->url) && function_exists('curl_exec')) {
            self::$direct ??= new CurlTransport();
            return self::$direct->send($request);
        }
        $noteRoute = static function (mixed ...$parameters) use ($request): void {
            [$url, $headers, , , $options] = $parameters;
            if ($url === $request->url) {
                self::routeOf($options, array_diff_key($headers, $request->headers))->rememberFor($url);
            }
        };
        add_action(self::BEFORE_REQUEST, $noteRoute, PHP_INT_MAX, 5);
        try {
            return self::sendWithHooks($request);
        } finally {
            remove_action(self::BEFORE_REQUEST, $noteRoute, PHP_INT_MAX);
        }
    }

    /**
     * @param array<string, mixed> $options Of the Requests library.
     * @param array<string, string> $headers
     */
    private static function routeOf(array $options, array $headers): Route
    {
        $proxy = is_object($options['proxy'] ?? null) ? $options['proxy'] : null;
        return new Route(
            verify: is_string($options['verify']) ? $options['verify'] : $options['verify'] !== false,
            proxy: $proxy?->proxy,
            proxyLogin: $proxy?->use_authentication ? $proxy->get_auth_string() : null,
            headers: $headers,
        );
    }

    private static function sendWithHooks(Request $request): Response
    {
        $send = Loopback::matches($request->url) ? (new WordPressLoopback())->request(...) : wp_remote_request(...);
        $reply = $send($request->url, [
            'method' => $request->method,
            'headers' => $request->headers,
            'body' => $request->body,
            'timeout' => $request->timeout,
            'redirection' => 0,
        ]);
        if ($reply instanceof \WP_Error) {
            throw self::failure($reply);
        }
        return new Response(
            (int) wp_remote_retrieve_response_code($reply),
            wp_remote_retrieve_body($reply),
            ((array) wp_remote_retrieve_header($reply, 'retry-after'))[0],
        );
    }

    private static function failure(\WP_Error $error): TransportException
    {
        $message = $error->get_error_message();
        // WordPress passes on curl's code only as text.
        if (preg_match('/^cURL error (\d+)/', $message, $match) === 1) {
            return TransportException::fromCurl((int) $match[1], $message);
        }
        return new TransportException($message, $error->get_error_code() !== 'http_request_not_executed');
    }
}
