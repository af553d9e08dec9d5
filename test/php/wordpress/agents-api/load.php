<?php

declare(strict_types=1);

require __DIR__ . '/functions.php';
require __DIR__ . '/DataMachineRuntime.php';
require __DIR__ . '/FallbackRuntime.php';
require __DIR__ . '/Loop.php';
require __DIR__ . '/RunControl.php';

function_exists('wp_get_ability') || require __DIR__ . '/abilities.php';
class_exists(WordPress\AiClient\AiClient::class) || require __DIR__ . '/InvalidArgumentException.php';

class_alias(Runctl\Tests\FallbackRuntime::class, 'AgentsAPI\AI\Channels\WP_Agent_Default_Chat_Handler');
class_alias(Runctl\Tests\RunControl::class, 'AgentsAPI\AI\WP_Agent_Chat_Run_Control');
