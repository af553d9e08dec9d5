<?php

declare(strict_types=1);

require __DIR__ . '/functions.php';
require __DIR__ . '/FallbackRuntime.php';
require __DIR__ . '/RunControl.php';

class_alias(Runctl\Tests\RunControl::class, 'AgentsAPI\AI\WP_Agent_Chat_Run_Control');
