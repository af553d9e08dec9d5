<?php

/** The handler: what a real site would do with a model and its tools. */

declare(strict_types=1);

namespace Demo;

use Runctl\DoNotRetry;
use Runctl\Message;
use Runctl\Worker;

require_once __DIR__ . '/Transcript.php';

/** The page checks this too, but a token's holder can send without the page. */
const MAX_CHARACTERS = 2000;

/** Answers a message, and keeps the turn however it ends. After a pause it is called again, from the start. */
function answer(Message $message, Worker $worker): void
{
    if (preg_match_all('/./su', $message->message) > MAX_CHARACTERS) {
        throw new DoNotRetry('The message is too long.');
    }
    $transcript = new Transcript($message->sessionId);
    $reply = $worker->resumed->state['reply'] ?? '';
    $complete = false;
    $say = static function (string $text) use ($worker, &$reply): void {
        foreach (preg_split('/(?<=\s)(?=\S)/u', $text) as $word) {
            usleep(120_000); // As slow as a model.
            $reply .= $word;
            $worker->write($word);
        }
    };

    try {
        if ($worker->resumed !== null) {
            $approved = ($worker->resumed->answer['approved'] ?? null) === true;
            $say($approved ? 'Done: the draft is deleted.' : 'Very well, the draft stays.');
        } elseif (preg_match('/^delete\b/i', $message->message) === 1) {
            $say('That cannot be undone, so I will ask first. ');
            $request = ['id' => 'call-1', 'name' => 'delete_post', 'input' => ['title' => 'Summer sale (draft)']];
            $worker->pause($request, state: ['reply' => $reply]);
        } elseif (preg_match('/^fail\b/i', $message->message) === 1 && !$transcript->has($message->queuedMessageId)) {
            // Any other exception would be tried again by runctl before the message failed.
            throw new DoNotRetry('The visitor asked for a failure.');
        } else {
            $say("You said: $message->message");
        }
        $complete = true;
    } finally {
        $transcript->save($message->queuedMessageId, $message->message, $reply, $complete);
    }
}
