<?php

/** Works jobs, and ends in the way that its argument names. */

declare(strict_types=1);

use Runctl\Message;
use Runctl\Worker;

require __DIR__ . '/load.php';

$way = $argv[3];
$handler = static function (Message $message, Worker $worker) use ($way): void {
    $worker->write('sent');
    $worker->write(' and held');
    switch ($way) {
        case 'exit':
            exit(3);
        case 'fatal':
            eval('function strlen() {}');
            break;
        case 'time':
            for (set_time_limit(1); true;) {
                hrtime();
            }
            break;
        case 'fork':
            if (pcntl_fork() === 0) {
                return;
            }
            pcntl_wait($status);
            $worker->write(' by the parent');
            break;
        case 'two signals':
            posix_kill(getmypid(), SIGTERM);
            posix_kill(getmypid(), SIGTERM);
            break;
        default:
            posix_kill(getmypid(), constant($way));
            $worker->write(' to the end');
    }
};
echo $client->withLease($session, 300, fn () => $client->serve($handler, maxJobs: $way === 'fork' ? 1 : 2));
