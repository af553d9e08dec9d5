<?php

declare(strict_types=1);

namespace Runctl\Http;

/** Sends with WordPress's HTTP API, so the site's certificates, debugging tools and, beyond loopback, proxy apply. */
final class WordPressTransport implements Transport
{
    public function send(Request $request): Response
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
