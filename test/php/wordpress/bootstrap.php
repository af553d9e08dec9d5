<?php

declare(strict_types=1);

require __DIR__ . '/site/load.php';
require __DIR__ . '/../ErrorLog.php';
require __DIR__ . '/../Refusals.php';
require __DIR__ . '/SiteTestCase.php';
require __DIR__ . '/BridgeTestCase.php';
require __DIR__ . '/agents-api/load.php';
