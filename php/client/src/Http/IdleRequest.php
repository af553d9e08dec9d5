<?php

declare(strict_types=1);

namespace Runctl\Http;

use Runctl\Process\CloseOnExec;

/**
 * A request whose connection is held open, and whose reply is of no interest past its status.
 *
 * It is written on a plain socket, since curl's cannot be kept from the programs that a handler starts.
 *
 * @internal
 */
final class IdleRequest
{
    private const TIMEOUT_SECONDS = 1;

    /** Null if the server was too slow to say. */
    public readonly ?int $status;

    /** @param resource $stream */
    private function __construct(private readonly mixed $stream)
    {
        $this->status = sscanf((string) fgets($stream), 'HTTP/%*s %d')[0] ?? null;
        stream_set_blocking($stream, false);
    }

    public static function isPossible(string $url): bool
    {
        // A forked child that exits ends its copy of a TLS session, and the server would take the parent for dead.
        return function_exists('stream_socket_client')
            && !(self::needsTls($url) && function_exists('pcntl_fork'))
            && !Route::for($url)->isProxied($url);
    }

    /** Returns null if the request could not be sent. */
    public static function open(Request $request): ?self
    {
        $route = Route::for($request->url);
        $url = parse_url($request->url);
        $port = $url['port'] ?? (self::needsTls($request->url) ? 443 : 80);
        $stream = stream_socket_client("tcp://{$url['host']}:$port", timeout: self::TIMEOUT_SECONDS);
        if ($stream === false) {
            return null;
        }
        $stream = CloseOnExec::apply($stream);
        stream_set_timeout($stream, self::TIMEOUT_SECONDS);
        if (self::needsTls($request->url) && !self::startTls($stream, trim($url['host'], '[]'), $route)) {
            return null;
        }

        $headers = [
            'Host' => isset($url['port']) ? "{$url['host']}:$port" : $url['host'],
            'Content-Length' => strlen($request->body),
            // So that the end of the reply shows as the end of the connection, also behind a reverse proxy.
            'Connection' => 'close',
        ] + $request->headers + $route->headers;
        $text = "$request->method {$url['path']} HTTP/1.1\r\n";
        foreach ($headers as $name => $value) {
            $text .= "$name: $value\r\n";
        }
        $text .= "\r\n$request->body";
        return fwrite($stream, $text) === strlen($text) ? new self($stream) : null;
    }

    public function isOpen(): bool
    {
        stream_get_contents($this->stream);
        return !feof($this->stream);
    }

    /** Ends the connection, also for any child that has a copy of the socket. */
    public function close(): void
    {
        stream_socket_shutdown($this->stream, STREAM_SHUT_RDWR);
        fclose($this->stream);
    }

    private static function needsTls(string $url): bool
    {
        return stripos($url, 'https:') === 0;
    }

    /** @param resource $stream */
    private static function startTls(mixed $stream, string $host, Route $route): bool
    {
        $options = is_string($route->verify)
            ? ['cafile' => $route->verify]
            : ['verify_peer' => $route->verify, 'verify_peer_name' => $route->verify];
        foreach (['peer_name' => $host] + $options as $name => $value) {
            stream_context_set_option($stream, 'ssl', $name, $value);
        }
        return stream_socket_enable_crypto($stream, true, STREAM_CRYPTO_METHOD_TLS_CLIENT) === true;
    }
}
