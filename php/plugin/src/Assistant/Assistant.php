<?php

declare(strict_types=1);

namespace Runctl\WordPress\Assistant;

use Runctl\DoNotRetry;
use Runctl\Message;
use Runctl\Worker;
use Runctl\WordPress\Model\Reply;
use WordPress\AiClient\Messages\DTO\MessagePart;
use WordPress\AiClient\Messages\DTO\UserMessage;
use WordPress\AiClient\Results\DTO\GenerativeAiResult;
use WordPress\AiClient\Tools\DTO\FunctionResponse;

/**
 * The handler of runctl_assistant(): it asks the model, runs the tools that the model calls, and asks again.
 *
 * It uses only runctl's public calls, so a site that outgrows it can copy it. It runs from its start after
 * every model call and approval, and whatever has an effect is in a step.
 */
final class Assistant
{
    private const MAX_MODEL_CALLS = 12;

    /** @param array{owner?: int, site?: int} $budget */
    public function __construct(
        private readonly string $instructions,
        private readonly Tools $tools,
        private readonly History $history,
        private readonly ?\Closure $prompt,
        private readonly array $budget,
        private readonly int $maxMessageLength,
        private readonly int $maxOutputTokens,
    ) {
    }

    public function __invoke(Message $message, Worker $worker): void
    {
        $problem = $this->problem();
        if ($problem !== null) {
            throw new DoNotRetry($problem);
        }
        $refusal = $this->refusal($message->message);
        if ($refusal !== null) {
            $worker->write($refusal);
            return;
        }
        $turns = array_filter($worker->history(History::TURNS), fn ($turn) => $this->refusal($turn->message) === null);
        $messages = [...$this->history->messages($turns), new UserMessage([new MessagePart($message->message)])];
        $this->converse($messages, $message, $worker);
    }

    /** What the site lacks for any message to be answered, for an administrator, or null. */
    public function problem(): ?string
    {
        if (!function_exists('wp_ai_client_prompt')) {
            return __('The assistant needs WordPress 7.0 or later, for its AI Client.', 'runctl');
        }
        return $this->tools->problem();
    }

    private function refusal(string $text): ?string
    {
        if (trim($text) === '') {
            return __('I can only read text. Please write your question.', 'runctl');
        }
        if (mb_strlen($text, 'UTF-8') > $this->maxMessageLength) {
            /* translators: %s: a number. */
            $format = __('That message is too long. Please keep it to %s characters.', 'runctl');
            return sprintf($format, $this->maxMessageLength);
        }
        return null;
    }

    private function converse(array $messages, Message $message, Worker $worker): void
    {
        for ($call = 1;; $call++) {
            $result = runctl_infer('answer', fn () => $this->ask($messages, $message), budget: $this->budget ?: null);
            if (is_string($result)) {
                $worker->write($result);
                return;
            }
            $hasText = trim(Reply::text($result)) !== '';
            $toolCalls = Reply::calls($result);
            if ($toolCalls === []) {
                $worker->write($hasText ? '' : self::noAnswer());
                return;
            }
            $worker->write($hasText ? "\n\n" : '');
            if ($call === self::MAX_MODEL_CALLS) {
                $worker->write(__('I could not finish this. Please ask for one thing at a time.', 'runctl'));
                return;
            }
            $responses = [];
            foreach ($toolCalls as $index => $toolCall) {
                $responses[] = $this->tools->run($toolCall, "$call-$index", $worker);
            }
            $messages = [...$messages, ...$result->toMessages(), ...self::responseMessages($responses)];
        }
    }

    /** Returns a sentence that ends the turn if the model's reply cannot be used. */
    private function ask(array $messages, Message $message): GenerativeAiResult|\WP_Error|string
    {
        $result = $this->builder($messages, $message)->generate_text_result();
        // A tool call in such a reply may have half its input, so none is run.
        if (Reply::isCut($result)) {
            return "\n\n" . __('(This reply reached its length limit.)', 'runctl');
        }
        if (!is_wp_error($result)) {
            return $result;
        }
        if (!wp_ai_client_prompt()->is_supported_for_text_generation()) {
            throw new DoNotRetry(self::noProvider());
        }
        // The reply is recorded, so Retry would only meet it again.
        if (Reply::isUnreadable($result)) {
            error_log('runctl: the assistant could not read a reply: ' . wp_json_encode($result->get_error_message()));
            return self::noAnswer();
        }
        return $result;
    }

    private function builder(array $messages, Message $message): \WP_AI_Client_Prompt_Builder
    {
        $builder = wp_ai_client_prompt($messages)
            ->using_max_tokens($this->maxOutputTokens)
            ->using_abilities(...$this->tools->abilities);
        if ($this->instructions !== '') {
            $builder = $builder->using_system_instruction($this->instructions);
        }
        return $this->prompt?->__invoke($builder, $message) ?? $builder;
    }

    private static function noAnswer(): string
    {
        return __('I have no answer to that.', 'runctl');
    }

    public static function noProvider(): string
    {
        return __('No AI provider answers. Connect one under Settings > Connectors, and check its key.', 'runctl');
    }

    /**
     * OpenAI's formats want each response alone in a message. Gemini's calls have no ids, and it wants all in one.
     *
     * @param non-empty-list<FunctionResponse> $responses
     * @return list<UserMessage>
     */
    private static function responseMessages(array $responses): array
    {
        $parts = array_map(static fn (FunctionResponse $response) => new MessagePart($response), $responses);
        $groups = $responses[0]->getId() === null ? [$parts] : array_chunk($parts, 1);
        return array_map(static fn (array $group) => new UserMessage($group), $groups);
    }
}
