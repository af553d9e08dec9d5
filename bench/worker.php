<?php

/** Works one run for tokens.go. Each token is its number and the time when it was due, in microseconds. */

declare(strict_types=1);

use Runctl\Client;
use Runctl\Message;
use Runctl\Worker;

require __DIR__ . '/../php/client/autoload.php';

[, $url, $key, $runId, $tokens, $perSecond] = $argv;
$chat = (new Client($url, $key))->forOwner('user', 1);
$chat->work($chat->adoptRun($runId, 't'), function (Message $message, Worker $worker) use ($tokens, $perSecond): void {
    echo "ready\n";
    $start = (int) fgets(STDIN);
    for ($n = 0; $n < (int) $tokens; $n++) {
        $due = $start + intdiv($n * 1_000_000, (int) $perSecond);
        usleep(max(0, $due - (int) (microtime(true) * 1e6)));
        $worker->write("<$n@$due>");
    }
});
