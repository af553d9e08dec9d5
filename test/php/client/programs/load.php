<?php

/** Starts a program that a test runs in a process of its own: PROGRAM OWNER SESSION [ARGUMENTS]. */

declare(strict_types=1);

if (getenv('TEST_WP_CONTENT') === false) {
    require __DIR__ . '/../../../../php/client/autoload.php';
} else {
    require __DIR__ . '/../../wordpress/site/load.php';
}

posix_setrlimit(POSIX_RLIMIT_CORE, 0, 0); // for SIGQUIT
[, $owner, $session] = $argv;
$client = new Runctl\Client(getenv('TEST_URL'), getenv('TEST_KEY'));
$chat = $client->forOwner('user', $owner);
