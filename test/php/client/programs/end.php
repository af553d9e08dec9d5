<?php

/** Ends, in the way that its argument names, while it works a run and holds a lease named after the session. */

declare(strict_types=1);

use Runctl\Message;
use Runctl\RunStatus;
use Runctl\Worker;

require __DIR__ . '/load.php';

function await_signal(Closure $arrived): void
{
    echo "ready\n";
    for ($until = time() + 60; !$arrived() && time() < $until;) {
        usleep(10_000);
    }
}

function recurse(): int
{
    return recurse() + 1;
}

$way = $argv[3];
$stop = false;
register_shutdown_function(static function () use ($way): void {
    echo "shutdown function\n";
    if ($way === 'exit twice') {
        exit(4);
    }
});
if (str_starts_with($way, 'handler')) {
    pcntl_async_signals($way !== 'handler dispatched');
    pcntl_signal(SIGTERM, static function () use ($way, &$stop): void {
        $stop = $way === 'handler exits' ? exit(5) : true;
    });
}

$end = static function (Message $message, Worker $worker) use ($way, $chat, &$stop): void {
    $worker->write('sent');
    $worker->write(' and held');
    ini_set('memory_limit', (string) (memory_get_usage(true) + (8 << 20)));
    switch ($way) {
        case 'pause':
            $chat->heartbeat($worker->run, status: RunStatus::ApprovalRequired);
            exit(0);
        case 'exit':
        case 'exit twice':
            exit(3);
        case 'fatal':
            eval('function recurse() {}');
            break;
        case 'memory':
            for ($list = null; true;) {
                $list = [$list, str_repeat('a', random_int(1, 200))];
            }
            break;
        case 'recursion':
            recurse();
            break;
        case 'time':
            for (set_time_limit(1); true;) {
                hrtime();
            }
            break;
        case 'in a call':
            echo "ready\n";
            for ($until = time() + 60; time() < $until;) {
                $chat->getRun($worker->run->runId);
            }
            break;
        case 'handler dispatched':
            posix_kill(getmypid(), SIGTERM);
            echo $stop ? "handled early\n" : '';
            pcntl_signal_dispatch();
            echo $stop ? "handled in turn\n" : '';
            break;
        default:
            await_signal(static function () use (&$stop): bool {
                return $stop;
            });
    }
};
$client->withLease($session, 300, fn () => $chat->work($chat->send($session, 'one')->run, $end));
