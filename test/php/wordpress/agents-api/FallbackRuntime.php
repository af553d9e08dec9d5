<?php

declare(strict_types=1);

namespace Runctl\Tests;

/** Stands in for the runtime that agents-api offers when no plugin has one. The agent `json` has structured output. */
final class FallbackRuntime
{
    public static Loop $loop;

    public static function answer(array $input): array|\WP_Error
    {
        if ($input['agent'] === 'json' && $input['token_streaming']) {
            return new \WP_Error('agents_chat_structured_output_incompatible', 'No stream.', ['status' => 400]);
        }
        $result = self::$loop->run($input['message']);
        $outcome = isset($result['error'])
            ? ['status' => 'failed', 'failure' => ['message' => $result['error']]]
            : ['status' => 'completed'];
        return ['completed' => !isset($result['error']), 'status' => $outcome['status'], 'run_outcome' => $outcome]
            + $result;
    }
}
