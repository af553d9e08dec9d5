<?php

/** The handler: a model with the chat's history and two tools. It runs from its start after each call and approval. */

declare(strict_types=1);

namespace Demo;

use Runctl\DoNotRetry;
use Runctl\Message;
use Runctl\Worker;

/** The page checks this too, but a token's holder can send without the page. */
const MAX_CHARACTERS = 2000;
const MAX_MODEL_CALLS = 6;
const TOOLS = ['find_order' => 'Looks up an order.', 'refund_order' => 'Refunds an order in full.'];

function answer(Message $message, Worker $worker): void
{
    if (preg_match_all('/./su', $message->message) > MAX_CHARACTERS) {
        throw new DoNotRetry('The message is too long.');
    }
    $messages = [['role' => 'system', 'content' => 'You help the customers of a bicycle shop.']];
    foreach ($worker->history() as $turn) {
        if ($turn->reply !== '') {
            $messages[] = ['role' => 'user', 'content' => $turn->message];
            $messages[] = ['role' => 'assistant', 'content' => $turn->reply];
        }
    }
    $messages[] = ['role' => 'user', 'content' => $message->message];

    for ($calls = 0; $calls < MAX_MODEL_CALLS; $calls++) {
        $reply = askModel($worker, $messages);
        if (empty($reply['tool_calls'])) {
            return;
        }
        $worker->write("\n\n");
        $messages[] = $reply;
        foreach ($reply['tool_calls'] as $call) {
            $result = callTool($worker, $call['id'], $call['function']['name'], $call['function']['arguments']);
            $messages[] = ['role' => 'tool', 'tool_call_id' => $call['id'], 'content' => json_encode($result)];
        }
    }
    throw new DoNotRetry('The model never stopped calling tools.');
}

/** runctl makes the call and streams its text to the page, while this process is free. */
function askModel(Worker $worker, array $messages): array
{
    $parameters = ['type' => 'object', 'properties' => ['order' => ['type' => 'integer']], 'required' => ['order']];
    $tools = [];
    foreach (TOOLS as $name => $description) {
        $tools[] = ['type' => 'function', 'function' => compact('name', 'description', 'parameters')];
    }
    $key = getenv('MODEL_KEY');
    $reply = $worker->infer(
        'answer',
        getenv('MODEL_URL'),
        $key ? ['Authorization' => "Bearer $key"] : [],
        ['model' => getenv('MODEL_NAME'), 'messages' => $messages, 'tools' => $tools],
        budget: ['site' => 1_000_000],
    );
    return $reply['choices'][0]['message'];
}

function callTool(Worker $worker, string $id, string $name, string $arguments): array
{
    $order = json_decode($arguments, true)['order'] ?? null;
    if (!isset(TOOLS[$name]) || !is_int($order)) {
        return ['error' => 'There is no such tool, or the order is not a number.'];
    }
    $call = ['id' => $id, 'name' => $name, 'input' => ['order' => $order]];
    if ($name === 'refund_order' && !$worker->approve('refund', $call)) {
        return ['error' => 'The customer said no.'];
    }

    $worker->emit('tool_call', metadata: $call);
    $result = match ($name) {
        'find_order' => $worker->step('find', fn () => ['item' => 'Touring saddle', 'status' => 'shipped']),
        'refund_order' => $worker->once('refund', fn () => ['refunded' => '€49']),
    };
    $worker->emit('tool_result', metadata: ['id' => $id]);
    return $result;
}
