<?php

declare(strict_types=1);

namespace Runctl\WordPress\Model;

use WordPress\AiClient\Messages\DTO\MessagePart;
use WordPress\AiClient\Providers\Http\Exception\ResponseException;
use WordPress\AiClient\Results\DTO\GenerativeAiResult;
use WordPress\AiClient\Tools\DTO\FunctionCall;

/** Reads the whole of a result. OpenAI's plugin makes each item of one reply a candidate, and toText() sees one. */
final class Reply
{
    /** The text for the reader, without the model's reasoning. */
    public static function text(GenerativeAiResult $result): string
    {
        $text = '';
        foreach (self::parts($result) as $part) {
            $text .= $part->getChannel()->isContent() ? $part->getText() : '';
        }
        return $text;
    }

    /** @return list<FunctionCall> */
    public static function calls(GenerativeAiResult $result): array
    {
        $calls = array_map(static fn (MessagePart $part) => $part->getFunctionCall(), self::parts($result));
        return array_values(array_filter($calls));
    }

    /** Whether it stopped at the token limit. OpenAI's and Anthropic's plugins report that as an error. */
    public static function isCut(GenerativeAiResult|\WP_Error $result): bool
    {
        if ($result instanceof \WP_Error) {
            return $result->get_error_code() === 'prompt_token_limit_reached';
        }
        foreach ($result->getCandidates() as $candidate) {
            if ($candidate->getFinishReason()->isLength()) {
                return true;
            }
        }
        return false;
    }

    /** Whether the provider's plugin rejected the reply, as each does one that is empty or was blocked. */
    public static function isUnreadable(\WP_Error $error): bool
    {
        $data = $error->get_error_data();
        return is_array($data) && ($data['exception_class'] ?? null) === ResponseException::class;
    }

    /** @return list<MessagePart> */
    private static function parts(GenerativeAiResult $result): array
    {
        return array_merge(...array_map(static fn ($message): array => $message->getParts(), $result->toMessages()));
    }
}
