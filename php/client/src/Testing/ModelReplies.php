<?php

declare(strict_types=1);

namespace Runctl\Testing;

use Runctl\InvalidRequestException;

/**
 * Puts text into, and reads it from, a reply in each format that the server knows.
 *
 * @internal
 */
final class ModelReplies
{
    /** @return array<string, mixed> */
    public static function withText(string $url, string $text): array
    {
        $path = rtrim((string) parse_url($url, PHP_URL_PATH), '/');
        $assistant = ['type' => 'message', 'role' => 'assistant'];
        return ['id' => 'reply_1'] + match (true) {
            str_ends_with($path, '/chat/completions') => ['choices' => [
                ['index' => 0, 'message' => ['role' => 'assistant', 'content' => $text], 'finish_reason' => 'stop'],
            ]],
            str_ends_with($path, '/responses') => ['status' => 'completed', 'output' => [
                $assistant + ['content' => [['type' => 'output_text', 'text' => $text]]],
            ]],
            str_ends_with($path, '/messages')
                => $assistant + ['content' => [['type' => 'text', 'text' => $text]], 'stop_reason' => 'end_turn'],
            str_ends_with($path, ':generateContent') => ['candidates' => [
                ['content' => ['role' => 'model', 'parts' => [['text' => $text]]], 'finishReason' => 'STOP'],
            ]],
            default => throw InvalidRequestException::because("runctl knows no model format at the path $path."),
        };
    }

    /** @param array<string, mixed> $reply */
    public static function textOf(array $reply): string
    {
        if (isset($reply['choices'])) {
            return $reply['choices'][0]['message']['content'] ?? '';
        }
        $parts = $reply['content']
            ?? $reply['candidates'][0]['content']['parts']
            ?? array_merge(...array_column($reply['output'] ?? [], 'content'));
        $isShown = static fn (array $part): bool
            => empty($part['thought']) && ($part['type'] ?? '') !== 'reasoning_text';
        return implode(array_column(array_filter($parts, $isShown), 'text'));
    }
}
