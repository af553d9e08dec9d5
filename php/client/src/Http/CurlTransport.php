<?php

declare(strict_types=1);

namespace Runctl\Http;

use Runctl\Process\Pid;

/** Sends with curl, and keeps its connection open between the calls of one process. */
final class CurlTransport implements Transport
{
    private ?\CurlHandle $idle = null;
    private ?Pid $openedBy = null;

    public function send(Request $request): Response
    {
        if (!extension_loaded('curl')) {
            throw new \LogicException("Outside WordPress, the runctl client needs PHP's curl extension.");
        }
        // A forked child has its parent's socket, on which each would read the other's replies.
        $curl = $this->idle !== null && $this->openedBy->isCurrent() ? $this->idle : curl_init();
        // A signal handler may make a call in the middle of this one, and needs another handle.
        $this->idle = null;
        $pid = new Pid();
        try {
            return self::exchange($curl, $request);
        } finally {
            [$this->idle, $this->openedBy] = [$curl, $pid];
        }
    }

    private static function exchange(\CurlHandle $curl, Request $request): Response
    {
        curl_reset($curl);
        $route = Route::for($request->url);
        $headers = ['Expect:'];
        foreach ($request->headers + $route->headers as $name => $value) {
            $headers[] = "$name: $value";
        }
        $retryAfter = '';
        curl_setopt_array($curl, [
            CURLOPT_URL => $request->url,
            CURLOPT_CUSTOMREQUEST => $request->method,
            CURLOPT_HTTPHEADER => $headers,
            CURLOPT_RETURNTRANSFER => true,
            CURLOPT_TIMEOUT_MS => (int) ceil($request->timeout * 1000),
            // A call that waits for a model has a long timeout, and must still notice a host that has gone.
            CURLOPT_TCP_KEEPALIVE => true,
            // When a reused connection dies without a reply, curl sends the request again by itself.
            CURLOPT_FRESH_CONNECT => !$request->repeatable,
            CURLOPT_HEADERFUNCTION => static function (\CurlHandle $curl, string $line) use (&$retryAfter): int {
                if (stripos($line, 'Retry-After:') === 0) {
                    $retryAfter = trim(substr($line, strlen('Retry-After:')));
                }
                return strlen($line);
            },
        ] + self::optionsOf($route));
        if (Loopback::matches($request->url)) {
            curl_setopt($curl, CURLOPT_PROXY, '');
        }
        if ($request->body !== null) {
            curl_setopt($curl, CURLOPT_POSTFIELDS, $request->body);
        }

        $body = curl_exec($curl);
        if (is_string($body)) {
            return new Response(curl_getinfo($curl, CURLINFO_RESPONSE_CODE), $body, $retryAfter);
        }
        // A failure to connect may be that of curl's own second try, after the first reached the server.
        throw curl_getinfo($curl, CURLINFO_REQUEST_SIZE) > 0
            ? new TransportException(curl_error($curl))
            : TransportException::fromCurl(curl_errno($curl), curl_error($curl));
    }

    /** @return array<int, mixed> */
    private static function optionsOf(Route $route): array
    {
        $proxy = array_filter([CURLOPT_PROXY => $route->proxy, CURLOPT_PROXYUSERPWD => $route->proxyLogin]);
        return $proxy + match ($route->verify) {
            true => [],
            false => [CURLOPT_SSL_VERIFYPEER => false, CURLOPT_SSL_VERIFYHOST => 0],
            default => [CURLOPT_CAINFO => $route->verify],
        };
    }
}
