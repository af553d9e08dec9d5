<?php

/** Answers every session whose messages have no run. Start as many of these as you like. */

declare(strict_types=1);

use Runctl\Client;
use Runctl\ConflictException;
use Runctl\Message;
use Runctl\OnBusy;
use Runctl\SessionState;
use Runctl\Worker;

require __DIR__ . '/../../php/client/autoload.php';

/** Stands in for a model: it says the message back, a word at a time. */
function answer(Message $message, Worker $worker): void
{
    $worker->emit('prompt', $message->message);
    foreach (preg_split('/(?<=\s)(?=\S)/u', "You said: $message->message") as $word) {
        usleep(250_000);
        $worker->write($word);
    }
}

$client = new Client(getenv('RUNCTL_URL'), getenv('RUNCTL_API_KEY'), retryFor: 60);

while (true) {
    foreach ($client->sessions(SessionState::Unattended) as $session) {
        $chat = $client->forOwner($session->ownerType, $session->ownerKey);
        try {
            // Each run names the one before it, so that a reloaded page can find the whole conversation.
            $metadata = ['previous' => $session->latestRunId];
            $run = $chat->startRun($session->sessionId, metadata: $metadata, onBusy: OnBusy::Reject);
        } catch (ConflictException) {
            continue; // Another worker was first.
        }
        $chat->work($run, answer(...));
    }
    usleep(200_000);
}
