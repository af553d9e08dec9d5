<?php

/**
 * Plugin Name:       runctl
 * Description:       Connects this site to a runctl server, and keeps the rows that they share out of stale caches.
 * Version:           0.0.0-dev
 * Requires at least: 6.1
 * Requires PHP:      8.1
 * Network:           true
 * License:           MIT
 * Text Domain:       runctl
 * Update URI:        false
 */

declare(strict_types=1);

namespace Runctl\WordPress;

defined('ABSPATH') || exit;

require_once __DIR__ . '/client/autoload.php';
require_once __DIR__ . '/src/functions.php';
require_once __DIR__ . '/src/Eraser.php';
require_once __DIR__ . '/src/FreshRows.php';
require_once __DIR__ . '/src/HealthCheck.php';
require_once __DIR__ . '/src/ReleaseGuard.php';
require_once __DIR__ . '/src/TokenRoute.php';
require_once __DIR__ . '/src/Workspaces.php';

(new FreshRows(new ReleaseGuard()))->register();
(new TokenRoute())->register();
(new Eraser())->register();
(new HealthCheck())->register();
