<?php

/** The functions that the manual's PHP leaves to its reader, and a page that talks to its handlers. */

declare(strict_types=1);

require __DIR__ . '/../../../php/client/autoload.php';

const OPENAI_API_KEY = 'the-providers-key';

/** @return array<string, mixed> */
function latest_order(string $customer): array
{
    return ['id' => 12, 'customer' => $customer, 'status' => refunds() === [] ? 'paid' : 'refunded'];
}

/** @return array<string, mixed> */
function refund(int $order): array
{
    $GLOBALS['refunds'][] = $order;
    return ['id' => $order, 'status' => 'refunded'];
}

/** @return list<int> */
function refunds(): array
{
    return $GLOBALS['refunds'] ?? [];
}

function send_receipt(string $customer): void
{
    throw new RuntimeException("No address for $customer.");
}

/** @return list<string> */
function batches(): array
{
    return ['imported'];
}

function import(string $batch, int $fence): void
{
    echo " $batch ";
}

/** Sends a message, works it, says yes to what is asked, and prints the reply. */
function converse(string $message, callable $handler): void
{
    $client = new Runctl\Client(getenv('TEST_URL'), getenv('TEST_KEY'));
    $chat = $client->forOwner('user', '7');
    $chat->submit($chat->createSession('s'), $message);
    do {
        $client->answer($handler, waitSeconds: 30);
        $run = $chat->getRun($chat->getSession('s')->latestRunId);
        if ($run->pause !== null) {
            $chat->resume($run->runId, $run->pause->id, ['approved' => true]);
        }
    } while (!$run->status->isTerminal());
    echo $run->error ?? $chat->turns('s', limit: 1)->items[0]->reply, "\n";
}
