<?php

/** Sends itself the signal that its argument names, inside withLease() and after it. */

declare(strict_types=1);

require __DIR__ . '/load.php';

$client->withLease($session, 300, fn () => posix_kill(getmypid(), constant($argv[3])));
posix_kill(getmypid(), constant($argv[3]));
echo 'alive';
