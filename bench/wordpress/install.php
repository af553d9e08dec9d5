<?php

/** Installs the WordPress in the working folder for a host, and activates the plugin. */

declare(strict_types=1);

/** Replaces WordPress's own, which would send mail. */
function wp_new_blog_notification(): void
{
}

define('WP_INSTALLING', true);
define('WP_SITEURL', "http://$argv[1]");
$_SERVER += ['HTTP_HOST' => $argv[1], 'REQUEST_URI' => '/'];
require getcwd() . '/wp-load.php';
require_once ABSPATH . 'wp-admin/includes/upgrade.php';

// The installer would call the site, which no web server serves yet.
add_filter('pre_http_request', static fn (): WP_Error => new WP_Error('offline'));
wp_install('Bench', 'admin', 'admin@site.test', false, '', 'password');
$result = activate_plugin('runctl/runctl.php');
if ($result instanceof WP_Error) {
    throw new RuntimeException($result->get_error_message());
}
