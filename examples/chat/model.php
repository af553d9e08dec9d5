<?php

/** A stand-in for a model, which streams in the Chat Completions format and knows a few words. */

declare(strict_types=1);

namespace Demo;

function send(array $delta, ?string $finishReason = null): void
{
    $choice = ['index' => 0, 'delta' => (object) $delta, 'finish_reason' => $finishReason];
    echo 'data: ', json_encode(['object' => 'chat.completion.chunk', 'choices' => [$choice]]), "\n\n";
    flush();
}

/** Streams a text as slowly as a model would, and then any call of a tool. */
function reply(string $text, ?string $tool = null, int $order = 0): void
{
    header('Content-Type: text/event-stream');
    send(['role' => 'assistant']);
    foreach (preg_split('/(?<=\s)(?=\S)/u', $text) as $word) {
        usleep(70_000);
        send(['content' => $word]);
    }
    if ($tool !== null) {
        $function = ['name' => $tool, 'arguments' => json_encode(['order' => $order])];
        $call = ['index' => 0, 'id' => uniqid('call_'), 'type' => 'function', 'function' => $function];
        send(['tool_calls' => [$call]]);
    }
    send([], $tool === null ? 'stop' : 'tool_calls');
    echo "data: [DONE]\n\n";
}

/** Every other request fails, so that a retry works. */
function failOrReply(): void
{
    $failed = getenv('DEMO_DATA') . '/failed';
    if (is_file($failed)) {
        unlink($failed);
        reply('This time it worked.');
        return;
    }
    touch($failed);
    http_response_code(400);
    header('Content-Type: application/json');
    echo json_encode(['error' => ['message' => 'The visitor asked for a failure.']]);
}

function describe(array $result): string
{
    return match (true) {
        isset($result['refunded']) => "Done: **{$result['refunded']}** is on its way back to you.",
        isset($result['item']) => "- Item: **{$result['item']}**\n- Status: {$result['status']}",
        default => 'Very well, the order stays.',
    };
}

$messages = json_decode(file_get_contents('php://input'), true)['messages'];
['role' => $role, 'content' => $text] = end($messages);
$order = preg_match('/\d{1,9}/', $text, $digits) === 1 ? (int) $digits[0] : 1042;
$has = static fn (string $word): bool => preg_match("/\\b$word/i", $text) === 1;

match (true) {
    $role === 'tool' => reply(describe(json_decode($text, true))),
    $has('fail') => failOrReply(),
    $has('refund') => reply('That cannot be undone, so I will ask first.', 'refund_order', $order),
    $has('order') => reply('Let me look that up.', 'find_order', $order),
    default => reply("You said: $text"),
};
