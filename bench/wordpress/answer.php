<?php

/** The benchmark's must-use plugin. It answers each message with one model call. */

declare(strict_types=1);

use Runctl\Message;
use Runctl\Worker;

add_action('runctl_init', static function (): void {
    runctl_on_message(static function (Message $message, Worker $worker): void {
        $messages = [['role' => 'user', 'content' => $message->message]];
        $worker->infer('answer', MODEL_URL, [], ['model' => 'm', 'messages' => $messages]);
    });
});
