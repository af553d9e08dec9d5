<?php

declare(strict_types=1);

namespace Runctl\WordPress\Model;

use Runctl\DoNotRetry;
use Runctl\Worker;
use WordPress\AiClient\Results\DTO\GenerativeAiResult;

/** The step of runctl_infer(), in which runctl makes WordPress's model calls. */
final class Inference
{
    private bool $hasIntercepted = false;

    /** @param array{owner?: int, site?: int}|null $budget */
    public function __construct(
        private readonly Worker $worker,
        private readonly bool $show,
        private readonly bool $reasoning,
        private readonly bool $wait,
        private readonly ?array $budget,
    ) {
    }

    /** The result is recorded too, and not only the reply, or each later pass would fire the AI Client's hooks again. */
    public function run(string $name, callable $call): mixed
    {
        $record = $this->worker->replayableStep($name, fn (): array => $this->record($this->intercept($call)));
        return isset($record['ai_result']) ? GenerativeAiResult::fromArray($record['ai_result']) : $record['value'];
    }

    private function intercept(callable $call): mixed
    {
        $intercepted = fn (): mixed => Interceptor::during($call, $this->send(...));
        return class_exists(\WP_AI_Client_Cache::class) ? TransientCache::during($intercepted) : $intercepted();
    }

    private function send(string $url, array $headers, string $body): string
    {
        $this->hasIntercepted = true;
        // The URL is in the name, so that one provider's reply never reaches another's parser. A query may hold a key.
        $name = 'call-' . hash('crc32b', strtok($url, '?'));
        return $this->worker->inferJson(
            $name,
            $url,
            $headers,
            $body,
            show: $this->show,
            reasoning: $this->reasoning,
            wait: $this->wait,
            budget: $this->budget,
        );
    }

    /** @return array{ai_result: array<string, mixed>}|array{value: mixed} */
    private function record(mixed $result): array
    {
        if ($result instanceof \WP_Error) {
            throw $this->failure($result);
        }
        if (!$result instanceof GenerativeAiResult) {
            return ['value' => $result];
        }
        if ($this->show && !$this->hasIntercepted) {
            // The provider has a format or a transport of its own, so nothing has been streamed.
            $this->worker->write(Reply::text($result));
        }
        return ['ai_result' => $result->toArray()];
    }

    private function failure(\WP_Error $error): \Throwable
    {
        $message = "{$error->get_error_message()} ({$error->get_error_code()})";
        return $this->isRetryable($error) ? new \RuntimeException($message) : new DoNotRetry($message);
    }

    private function isRetryable(\WP_Error $error): bool
    {
        $data = $error->get_error_data();
        $status = is_array($data) ? $data['status'] ?? 500 : 500;
        return match (true) {
            // WP_HTTP_BLOCK_EXTERNAL forbids the host.
            $error->get_error_code() === 'http_request_not_executed' => false,
            // Every later attempt would get the same reply from the journal.
            $this->hasIntercepted && Reply::isUnreadable($error) => false,
            default => $status >= 500 || in_array($status, [408, 429], true),
        };
    }
}
