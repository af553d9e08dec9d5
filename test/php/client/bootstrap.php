<?php

declare(strict_types=1);

if (getenv('TEST_WP_CONTENT') === false) {
    require __DIR__ . '/../../../php/client/autoload.php';
} else {
    require __DIR__ . '/../wordpress/site/load.php'; // The plugin brings the client.
}
require __DIR__ . '/../ErrorLog.php';
require __DIR__ . '/../Refusals.php';
require __DIR__ . '/ClientTestCase.php';
require __DIR__ . '/JobTestCase.php';
require __DIR__ . '/Programs.php';
