<?php

declare(strict_types=1);

namespace Runctl\WordPress\Model;

/**
 * Intercepts the model calls that code makes through WordPress's HTTP API, by standing in as their transport.
 *
 * A transport comes after WP_HTTP_BLOCK_EXTERNAL and the checks of the URL, so those hold. It also runs outside every
 * hook, so a handler that is left there leaves WordPress's hooks in order. Neither is true of `pre_http_request`.
 */
final class Interceptor
{
    private const HOOK = 'requests-requests.before_request';
    /** How each format's path ends, and a field of its request. The path alone would match mail and SMS services. */
    private const FORMATS = [
        '/chat/completions' => 'messages',
        '/responses' => 'input',
        '/messages' => 'messages',
        ':generateContent' => 'contents',
    ];

    /** What $send threw for the latest call. The AI Client turns every exception into a WP_Error. */
    private ?\Throwable $failure = null;

    /**
     * @param \Closure(string, array<string, string>, string): ?string $send Gets the URL, the headers and the body.
     *     It returns the provider's reply as JSON text, or null to have PHP make the call.
     */
    private function __construct(private readonly \Closure $send)
    {
    }

    /**
     * Runs $call with its model calls passed to $send. Of several that are nested, the innermost gets the calls.
     *
     * If $send has thrown, and $call then throws or returns a WP_Error, this throws what $send threw.
     */
    public static function during(callable $call, \Closure $send): mixed
    {
        $interceptor = new self($send);
        add_action(self::HOOK, [$interceptor, 'chooseTransport'], PHP_INT_MAX, 5);
        try {
            $result = $call();
        } catch (\Throwable $e) {
            throw $interceptor->failure ?? $e;
        } finally {
            remove_action(self::HOOK, [$interceptor, 'chooseTransport'], PHP_INT_MAX);
        }
        if ($result instanceof \WP_Error && $interceptor->failure !== null) {
            throw $interceptor->failure;
        }
        return $result;
    }

    /**
     * What the Requests library calls on a transport. It returns an HTTP message.
     *
     * @internal
     */
    public function request(string $url, array $headers, string $body, array $options): string
    {
        $this->failure = null;
        try {
            $reply = ($this->send)($url, array_map(strval(...), $headers), $body);
        } catch (\Throwable $e) {
            $this->failure = $e;
            throw $e;
        }
        if ($reply === null) {
            return self::usualTransport()->request($url, $headers, $body, $options);
        }
        return "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n$reply";
    }

    /** @internal */
    public function chooseTransport(string $url, mixed $headers, mixed $body, string $method, array &$options): void
    {
        $readsReply = $options['blocking'] && !$options['filename'];
        if ($method === 'POST' && $readsReply && is_string($body) && self::isModelCall($url, $body)) {
            $options['transport'] = $this;
        }
    }

    private static function isModelCall(string $url, string $body): bool
    {
        $path = (string) parse_url($url, PHP_URL_PATH);
        foreach (self::FORMATS as $ending => $field) {
            if (str_ends_with($path, $ending)) {
                return isset(json_decode($body, true)[$field]);
            }
        }
        return false;
    }

    /** Requests keeps its own choice private. Its classes got their namespace in WordPress 6.2. */
    private static function usualTransport(): object
    {
        [$curl, $sockets] = class_exists(\WpOrg\Requests\Requests::class)
            ? [\WpOrg\Requests\Transport\Curl::class, \WpOrg\Requests\Transport\Fsockopen::class]
            : [\Requests_Transport_cURL::class, \Requests_Transport_fsockopen::class];
        return $curl::test() ? new $curl() : new $sockets();
    }
}
