<?php

/** Makes one call with the key, and prints `ok` or why it failed. */

declare(strict_types=1);

require __DIR__ . '/load.php';

try {
    (new Runctl\Client(getenv('TEST_URL'), getenv('TEST_KEY'), retryFor: 0))->getLease('a');
    echo 'ok';
} catch (Runctl\RunctlException $e) {
    echo $e->getMessage();
}
