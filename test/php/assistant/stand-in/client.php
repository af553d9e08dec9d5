<?php

/**
 * Stands in for the AI Client with OpenAI's plugin. Like them, it lists the provider's models before a call, keeps the
 * list in the object cache, and turns every exception into a WP_Error.
 */

declare(strict_types=1);

// phpcs:disable PSR1.Classes, PSR1.Methods, Squiz.Classes.ValidClassName -- the names are WordPress's

namespace WordPress\AiClient {
    /** It is its own registry, and its own provider. */
    final class AiClient
    {
        private static ?\WP_AI_Client_Cache $cache = null;

        public static function getCache(): \WP_AI_Client_Cache
        {
            return self::$cache ??= new \WP_AI_Client_Cache();
        }

        public static function setCache(\WP_AI_Client_Cache $cache): void
        {
            self::$cache = $cache;
        }

        public static function defaultRegistry(): self
        {
            return new self();
        }

        public static function url(string $path = ''): string
        {
            return TEST_MODEL_URL . "/$path";
        }

        public function getRegisteredProviderIds(): array
        {
            return ['openai'];
        }

        public function getProviderClassName(): string
        {
            return self::class;
        }

        public function isProviderConfigured(): bool
        {
            if (!self::getCache()->has('models') && get_option('connectors_ai_openai_api_key')) {
                self::getCache()->set('models', wp_safe_remote_get(self::url('models'))['body'], DAY_IN_SECONDS);
            }
            return self::getCache()->get('models') !== null;
        }
    }
}

namespace {
    use WordPress\AiClient\AiClient;
    use WordPress\AiClient\Messages\DTO\Message;
    use WordPress\AiClient\Messages\DTO\MessagePart;
    use WordPress\AiClient\Messages\DTO\UserMessage;
    use WordPress\AiClient\Providers\Http\Exception\ResponseException;
    use WordPress\AiClient\Results\DTO\GenerativeAiResult;
    use WordPress\AiClient\Tools\DTO\FunctionCall;

    class WP_AI_Client_Cache
    {
        public function has(string $key): bool
        {
            return wp_cache_get($key, 'ai') !== false;
        }

        public function get(string $key, mixed $default = null): mixed
        {
            return wp_cache_get($key, 'ai') ?: $default;
        }

        public function set(string $key, mixed $value, ?int $ttl = null): bool
        {
            return wp_cache_set($key, $value, 'ai');
        }
    }

    final class WP_AI_Client_Ability_Function_Resolver
    {
        public static function ability_name_to_function_name(string $name): string
        {
            return 'wpab__' . strtr($name, ['/' => '__']);
        }
    }

    final class WP_AI_Client_Prompt_Builder
    {
        private array $body = ['model' => 'gpt-4o'];

        public function __construct(array|string $prompt)
        {
            $messages = is_string($prompt) ? [new UserMessage([new MessagePart($prompt)])] : $prompt;
            $this->body['input'] = array_map(self::item(...), $messages);
        }

        public function using_max_tokens(int $tokens): self
        {
            $this->body['max_output_tokens'] = $tokens;
            return $this;
        }

        public function using_model_preference(string $model): self
        {
            return $this;
        }

        public function using_temperature(float $temperature): self
        {
            $this->body['temperature'] = $temperature;
            return $this;
        }

        public function using_system_instruction(string $text): self
        {
            $this->body['instructions'] = $text;
            return $this;
        }

        public function using_abilities(string ...$names): self
        {
            foreach ($names as $name) {
                $function = WP_AI_Client_Ability_Function_Resolver::ability_name_to_function_name($name);
                $this->body['tools'][] = ['type' => 'function', 'name' => $function];
            }
            return $this;
        }

        public function is_supported_for_text_generation(): bool
        {
            return AiClient::defaultRegistry()->isProviderConfigured();
        }

        public function generate_text_result(): GenerativeAiResult|WP_Error
        {
            if (!$this->is_supported_for_text_generation()) {
                return new WP_Error('prompt_invalid_argument', 'There is no model.', ['status' => 400]);
            }
            try {
                $response = wp_safe_remote_post(AiClient::url('responses'), [
                    'headers' => ['Authorization' => 'Bearer ' . get_option('connectors_ai_openai_api_key')],
                    'body' => json_encode($this->body),
                ]);
            } catch (Exception $e) {
                return new WP_Error('prompt_builder_error', $e->getMessage(), ['status' => 500]);
            }
            $reply = json_decode($response['body'], true);
            if (($reply['incomplete_details']['reason'] ?? '') === 'max_output_tokens') {
                return new WP_Error('prompt_token_limit_reached', 'The reply was cut.', ['status' => 400]);
            }
            if ($reply['output'] === []) {
                $data = ['status' => 500, 'exception_class' => ResponseException::class];
                return new WP_Error('prompt_builder_error', 'Missing the "output" key.', $data);
            }
            do_action('wp_ai_client_after_generate_result');
            return GenerativeAiResult::fromArray($reply);
        }

        private static function item(Message $message): array
        {
            count($message->getParts()) === 1 || throw new LogicException('The Responses API takes one part.');
            $content = $message->getParts()[0]->content;
            return match (true) {
                is_string($content) => [
                    'role' => $message instanceof UserMessage ? 'user' : 'assistant',
                    'content' => [['text' => $content]],
                ],
                $content instanceof FunctionCall => ['type' => 'function_call', 'call_id' => $content->getId()],
                default => [
                    'type' => 'function_call_output',
                    'call_id' => $content->getId(),
                    'output' => json_encode($content->response),
                ],
            };
        }
    }

    function wp_ai_client_prompt(array|string $prompt = []): WP_AI_Client_Prompt_Builder
    {
        return new WP_AI_Client_Prompt_Builder($prompt);
    }
}
