<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use Runctl\RunctlException;
use Runctl\Worker;
use WordPress\AiClient\Common\Exception\InvalidArgumentException;

/** Has runctl make each turn's own model call, and stream it. PHP waits, since a runtime cannot be replayed. */
final class ModelCalls
{
    /** runctl has made no call, and the job is still this worker's. */
    private const DECLINED = ['origin_forbidden', 'overloaded', 'too_large'];

    private bool $isDispatching = false;
    private bool $hasSeenCall = false;
    private bool $hasStreamedLastTurn = false;

    public function __construct(
        private readonly Worker $worker,
        private readonly Guard $guard,
        private readonly Loops $loops,
    ) {
    }

    /** Whether the runtime has called a model at all, for a turn or not. */
    public function hasSeenCall(): bool
    {
        return $this->hasSeenCall;
    }

    public function hasStreamedLastTurn(): bool
    {
        return $this->hasStreamedLastTurn;
    }

    /** Filters `agents_api_provider_turn_retry_max_attempts`, the last hook before either runtime calls its model. */
    public function beforeDispatch(mixed $attempts): mixed
    {
        $this->guard->checkpoint();
        $this->isDispatching = $this->loops->awaitsModel();
        if ($this->isDispatching) {
            $this->hasStreamedLastTurn = false;
        }
        return $attempts;
    }

    /** For `wp_ai_client_after_generate_result`. If PHP made the call, this keeps a stopped answer from being stored. */
    public function afterResult(): void
    {
        if ($this->isDispatching && $this->loops->awaitsModel()) {
            $this->isDispatching = false;
            $this->withoutRetry($this->worker->checkpoint(...));
        }
    }

    /** Returns the provider's reply, or null if PHP is to make the call. */
    public function send(string $url, array $headers, string $body): ?string
    {
        $this->hasSeenCall = true;
        // A dispatcher that asks for a stream reads it itself.
        if (!$this->isDispatching || !$this->loops->awaitsModel() || (json_decode($body)->stream ?? false)) {
            return null;
        }
        // A site that checks a reply before it is shown cannot have it streamed.
        if (!apply_filters('runctl_stream_turns', true)) {
            return null;
        }
        return $this->withoutRetry(fn (): ?string => $this->infer($url, $headers, $body));
    }

    /** runctl has done the retrying, so what $call throws must reach agents-api as an error that it does not retry. */
    private function withoutRetry(\Closure $call): mixed
    {
        try {
            return $this->guard->run($call);
        } catch (\Exception $e) {
            // The AI Client reports this class as a 400, and most others as a 500.
            throw class_exists(InvalidArgumentException::class)
                ? new InvalidArgumentException($e->getMessage(), previous: $e)
                : new \RuntimeException($e->getMessage(), previous: $e);
        }
    }

    private function infer(string $url, array $headers, string $body): ?string
    {
        try {
            // Named after the run: the next attempt has another transcript, and must not be given this reply.
            $reply = $this->worker->inferJson("model-{$this->worker->run->runId}", $url, $headers, $body, wait: true);
        } catch (RunctlException $e) {
            return in_array($e->errorCode, self::DECLINED, true) ? null : throw $e;
        }
        $this->hasStreamedLastTurn = true;
        return $reply;
    }
}
