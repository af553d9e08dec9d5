<?php

declare(strict_types=1);

namespace Runctl\Http;

use Runctl\InvalidRequestException;

/**
 * Turns calls into requests for one caller, and retries them.
 *
 * An attempt that surely did nothing is always retried. One that may have been applied is retried only if the call
 * is repeatable: it carries a token or an idempotency key, or doing it twice is the same as doing it once.
 *
 * @internal
 */
final class Connection
{
    private const FIRST_BACKOFF_SECONDS = 0.1;
    private const MAX_BACKOFF_SECONDS = 2.0;
    private const EXIT_TIMEOUT_SECONDS = 3.0;
    private const EXIT_RETRY_SECONDS = 1.5;

    /** @var array<string, string> */
    private array $headers = ['Accept' => 'application/json', 'User-Agent' => 'runctl-php'];
    private ?RetryWindow $retryWindow = null;
    private ?\Closure $afterReply = null;

    public function __construct(
        private readonly string $url,
        private readonly Transport $transport,
        private float $timeout,
        private float $retryFor,
    ) {
    }

    /** A random id, token or idempotency key. */
    public static function random(string $prefix = ''): string
    {
        return $prefix . bin2hex(random_bytes(16));
    }

    /** For the last calls of a process, whose end a server that is down must not hold up. */
    public function forExit(): self
    {
        $copy = clone $this;
        $copy->timeout = min($this->timeout, self::EXIT_TIMEOUT_SECONDS);
        $copy->retryFor = min($this->retryFor, self::EXIT_RETRY_SECONDS);
        $copy->retryWindow = null;
        $copy->afterReply = null;
        return $copy;
    }

    /** For a job's calls, which wait out an outage unless the client was told never to retry. */
    public function withRetryWindow(RetryWindow $retryWindow): self
    {
        $copy = clone $this;
        $copy->retryWindow = $this->retryFor > 0 ? $retryWindow : null;
        return $copy;
    }

    /** Has $callback run after every call that succeeds. */
    public function withAfterReply(\Closure $callback): self
    {
        $copy = clone $this;
        $copy->afterReply = $callback;
        return $copy;
    }

    /** For a call in which the server itself waits. */
    public function withExtraTime(float $seconds): self
    {
        $copy = clone $this;
        $copy->timeout += $seconds;
        return $copy;
    }

    public function withHeader(string $name, #[\SensitiveParameter] string $value): self
    {
        if (preg_match('/[\x00-\x1f\x7f]/', $value) === 1) {
            throw InvalidRequestException::because("The value for $name has a control character.");
        }
        $copy = clone $this;
        $copy->headers[$name] = $value;
        return $copy;
    }

    /** Names an owner or a workspace, which the server splits at the first colon. */
    public function withPair(string $header, string $type, string|int $key): self
    {
        if (str_contains($type, ':')) {
            throw InvalidRequestException::because("The type for $header must not contain a colon.");
        }
        return $this->withHeader($header, "$type:$key");
    }

    /** For one call: every attempt carries the same key, which is made here if the caller has none. */
    public function withIdempotencyKey(?string $key = null): self
    {
        // curl leaves out a blank header, and a retry would then act twice.
        return $this->withHeader('Idempotency-Key', trim($key ?? '') === '' ? self::random() : $key);
    }

    /**
     * @param array<string, mixed> $fields The query of a GET, or the body of a POST. Nulls are left out.
     * @return array<string, mixed> The reply, which is empty for a 204.
     */
    public function call(string $method, string $path, array $fields = [], bool $repeatable = true): array
    {
        return $this->exchange($this->request($method, $path, $fields, $repeatable))[0];
    }

    /**
     * A POST whose reply is returned as JSON text, which is empty if there is none.
     *
     * @param array<string, mixed> $fields
     */
    public function postForJson(string $path, array $fields, bool $repeatable = true): string
    {
        return $this->exchange($this->request('POST', $path, $fields, $repeatable))[1];
    }

    /** Keeps the API key out of var_dump() and print_r(). */
    public function __debugInfo(): array
    {
        return ['url' => $this->url];
    }

    /** @param array<string, mixed> $fields */
    public function request(string $method, string $path, array $fields, bool $repeatable = true): Request
    {
        $fields = array_filter($fields, static fn (mixed $value): bool => $value !== null);
        $url = $this->url . Path::forUrl($method, $path);
        $headers = $this->headers;
        if (str_starts_with($path, '/v1/')) {
            $headers['Runctl-Path'] = $path;
        }
        $body = null;
        if ($method === 'POST') {
            $headers['Content-Type'] = 'application/json';
            $body = Json::encode($fields);
        } elseif ($fields !== []) {
            $url .= '?' . http_build_query($fields, '', '&', PHP_QUERY_RFC3986);
        }
        $timeout = $this->timeout + max(0, $fields['wait_seconds'] ?? 0);
        return new Request($method, $url, $headers, $body, $timeout, $repeatable);
    }

    /** @return array{array<string, mixed>, string} The reply, and its text. */
    private function exchange(Request $request): array
    {
        $backoff = self::FIRST_BACKOFF_SECONDS;
        $deadline = null;
        $inDoubt = false;
        while (true) {
            $result = $this->attempt($request);
            if (is_array($result)) {
                $this->retryWindow?->noteAnswer();
                $this->afterReply?->__invoke();
                return $result;
            }
            if (!$result->transient) {
                $this->retryWindow?->noteAnswer();
                throw $result->exception;
            }
            $inDoubt = $inDoubt || ($result->maybeApplied && $request->method !== 'GET');

            $now = hrtime(true) / 1e9;
            $until = $this->retryWindow?->noteFailure($this->retryFor) ?? $now + $this->retryFor;
            $deadline ??= $until;
            $pause = ($result->exception->retryAfter ?? 0) + $backoff * random_int(50, 100) / 100;
            if (($inDoubt && !$request->repeatable) || $now + $pause > $deadline) {
                throw $inDoubt ? $result->asOutcomeUnknown() : $result->exception;
            }
            usleep((int) ($pause * 1e6));
            $backoff = min(2 * $backoff, self::MAX_BACKOFF_SECONDS);
        }
    }

    /** @return array{array<string, mixed>, string}|Failure */
    private function attempt(Request $request): array|Failure
    {
        try {
            $response = $this->transport->send($request);
        } catch (TransportException $e) {
            return Failure::ofTransport($e);
        }
        if ($response->status === 204) {
            return [[], ''];
        }
        $reply = $response->status < 300 ? Json::decode($response->body) : null;
        return is_array($reply) ? [$reply, $response->body] : Failure::ofResponse($response);
    }
}
