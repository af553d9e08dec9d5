<?php

/** Stands in for the AI Client's messages and results. */

declare(strict_types=1);

// phpcs:disable PSR1.Classes, PSR1.Methods, Squiz.Classes.ValidClassName -- the names are WordPress's

namespace WordPress\AiClient\Tools\DTO {
    class FunctionCall
    {
        public function __construct(private ?string $id, private string $name, private mixed $args)
        {
        }

        public function getId(): ?string
        {
            return $this->id;
        }

        public function getName(): string
        {
            return $this->name;
        }

        public function getArgs(): mixed
        {
            return $this->args;
        }
    }

    final class FunctionResponse
    {
        public function __construct(private ?string $id, string $name, public readonly mixed $response)
        {
        }

        public function getId(): ?string
        {
            return $this->id;
        }
    }
}

namespace WordPress\AiClient\Messages\DTO {
    use WordPress\AiClient\Tools\DTO\FunctionCall;
    use WordPress\AiClient\Tools\DTO\FunctionResponse;

    /** It is its own channel, which is always the content. */
    final class MessagePart
    {
        public function __construct(public readonly string|FunctionCall|FunctionResponse $content)
        {
        }

        public function getText(): ?string
        {
            return is_string($this->content) ? $this->content : null;
        }

        public function getFunctionCall(): ?FunctionCall
        {
            return $this->content instanceof FunctionCall ? $this->content : null;
        }

        public function getChannel(): self
        {
            return $this;
        }

        public function isContent(): bool
        {
            return true;
        }
    }

    class Message
    {
        public function __construct(private array $parts)
        {
        }

        public function getParts(): array
        {
            return $this->parts;
        }
    }

    final class UserMessage extends Message
    {
    }

    final class ModelMessage extends Message
    {
    }
}

namespace WordPress\AiClient\Results\DTO {
    use WordPress\AiClient\Messages\DTO\MessagePart;
    use WordPress\AiClient\Messages\DTO\ModelMessage;
    use WordPress\AiClient\Tools\DTO\FunctionCall;

    /** A reply of the Responses API. It is its own candidate and finish reason. */
    final class GenerativeAiResult
    {
        private function __construct(private array $reply)
        {
        }

        public static function fromArray(array $reply): self
        {
            return new self($reply);
        }

        public function toArray(): array
        {
            return $this->reply;
        }

        /** As with OpenAI's plugin, each item is a message, and input that is empty or broken is null. */
        public function toMessages(): array
        {
            return array_map(static fn (array $item) => new ModelMessage([new MessagePart(
                $item['type'] === 'message'
                    ? $item['content'][0]['text']
                    : new FunctionCall($item['call_id'], $item['name'], json_decode($item['arguments'], true) ?: null),
            )]), $this->reply['output']);
        }

        public function getCandidates(): array
        {
            return [$this];
        }

        public function getFinishReason(): self
        {
            return $this;
        }

        public function isLength(): bool
        {
            return $this->reply['status'] === 'incomplete';
        }
    }
}
