<?php

/**
 * Plugin Name:       runctl
 * Description:       Answers chat messages in the background, and streams the replies, through a runctl server.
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
require_once __DIR__ . '/src/Assistant/functions.php';

spl_autoload_register(static function (string $class): void {
    $file = __DIR__ . '/src' . strtr(substr($class, strlen(__NAMESPACE__)), '\\', '/') . '.php';
    if (str_starts_with($class, __NAMESPACE__ . '\\') && is_file($file)) {
        require $file;
    }
});

(new FreshRows(new ReleaseGuard()))->register();
(new Script())->register();
(new Page\TokenRoute())->register();
(new Page\NonceRoute())->register();
(new Page\ChatRoute())->register();
(new Page\Shortcode())->register();
(new Page\Visitors())->register();
(new WakeRoute())->register();
(new AgentsApi\RunAbilities())->register();
(new Privacy\Eraser())->register();
(new Privacy\Exporter())->register();
(new Privacy\UserDeletion())->register();
(new CopyGuard())->register();
(new Health\ConnectionCheck())->register();
(new Health\WakeCheck())->register();
(new Admin\Page())->register();

// On `init`, so that must-use plugins, plugins and themes have all had their turn to listen.
add_action('init', static fn () => do_action('runctl_init'));
