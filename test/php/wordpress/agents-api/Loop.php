<?php

declare(strict_types=1);

namespace Runctl\Tests;

use WordPress\AiClient\Common\Exception\InvalidArgumentException;

/**
 * Stands in for the conversation loop of agents-api, in all that the plugin can notice.
 *
 * It catches what observers, filters, tools and models throw, and retries a model's 5xx. Its reply is the last text of
 * the whole transcript, and its turn limit is no failure.
 */
final class Loop
{
    /** @var list<array{role: string, content: string}> */
    public array $transcript = [];
    /** @var array<string, \Closure> By name. None is an ability. */
    public array $tools = [];
    public int $maxTurns = 12;
    public ?\Closure $summarize = null;
    public int $modelCalls = 0;

    /** @var list<array|\Closure> */
    private array $replies;

    /** @param array|\Closure ...$replies The model's, each with `text` or `tools`, or a closure that gives one. */
    public function __construct(array|\Closure ...$replies)
    {
        $this->replies = $replies;
    }

    /** @return array{reply: string, messages: list<array>, status: string, error?: string} */
    public function run(string $message, ?\Closure $interruptSource = null): array
    {
        $this->transcript[] = ['role' => 'user', 'content' => $message];
        for ($turn = 1; $turn <= $this->maxTurns; $turn++) {
            self::notify('turn_started', ['turn' => $turn]);
            $this->summarize?->__invoke();
            try {
                $reply = $this->callModel();
            } catch (\Throwable $e) {
                self::notify('failed', ['turn' => $turn]);
                if ($e->getMessage() === '') {
                    throw new \InvalidArgumentException('A failure needs a message.');
                }
                return ['error' => $e->getMessage()] + $this->result('failed');
            }
            if (isset($reply['text'])) {
                $this->transcript[] = ['role' => 'assistant', 'content' => $reply['text']];
            }
            foreach ($reply['tools'] ?? [] as $name) {
                $this->callTool(['turn' => $turn, 'tool_name' => $name, 'tool_call_id' => $name]);
            }
            if (!isset($reply['tools']) || ($interruptSource?->__invoke() ?? null) !== null) {
                break;
            }
        }
        self::notify('completed', ['turn' => $turn]);
        return $this->result($turn > $this->maxTurns ? 'max_turns' : 'completed');
    }

    private function callModel(): array
    {
        $reply = array_shift($this->replies);
        for ($left = apply_filters('agents_api_provider_turn_retry_max_attempts', 5); true; $left--) {
            $this->modelCalls++;
            try {
                $result = is_array($reply) ? $reply : $reply();
                do_action('wp_ai_client_after_generate_result', new \stdClass());
                return $result;
            } catch (\Exception $e) {
                // The AI Client reports any other exception as a 500.
                if ($e instanceof InvalidArgumentException || $left === 1) {
                    throw $e;
                }
            }
        }
    }

    private function callTool(array $call): void
    {
        self::notify('tool_call', $call);
        $decision = self::swallow(fn () => apply_filters('agents_api_pre_tool_call_decision', null, $call));
        $proceeds = ($decision['action'] ?? 'proceed') === 'proceed';
        $proceeds && self::swallow($this->tools[$call['tool_name']]);
        self::notify('tool_result', $call + ['success' => $proceeds]);
    }

    private function result(string $status): array
    {
        $texts = wp_list_pluck(wp_list_filter($this->transcript, ['role' => 'assistant']), 'content');
        return ['reply' => (string) end($texts), 'messages' => $this->transcript, 'status' => $status];
    }

    private static function notify(string $event, array $payload): void
    {
        self::swallow(static fn () => do_action('agents_api_loop_event', $event, $payload));
    }

    private static function swallow(\Closure $call): mixed
    {
        try {
            return $call();
        } catch (\Throwable) {
            return null;
        }
    }
}
