<?php

/** Takes one step of installing the test site. Each needs WordPress loaded afresh. */

declare(strict_types=1);

/** Replaces WordPress's own, which would send mail. */
function wp_new_blog_notification(): void
{
}

define('WP_INSTALLING', $argv[1] !== 'activate');
require __DIR__ . '/load.php';
require_once ABSPATH . 'wp-admin/includes/upgrade.php';

// The installer would call the site, which no web server serves.
add_filter('pre_http_request', static fn () => new WP_Error('offline'));

// Before 6.6, this would take the port out of a new site's domain.
remove_filter('wp_normalize_site_data', 'wp_normalize_site_data');

$host = $_SERVER['HTTP_HOST'];
$result = null;
switch ($argv[1]) {
    case 'site':
        define('WP_SITEURL', "http://$host");
        wp_install('Test', 'admin', 'admin@site.test', false, '', 'password');
        break;
    case 'network':
        foreach ($wpdb->tables('ms_global') as $table => $prefixed) {
            $wpdb->$table = $prefixed;
        }
        install_network();
        $result = populate_network(1, $host, 'admin@site.test', 'Test', '/', false);
        break;
    case 'activate':
        $result = activate_plugin('runctl/runctl.php');
        if (is_multisite()) {
            $result ??= wp_insert_site(['domain' => $host, 'path' => '/second/', 'user_id' => 1]);
        }
}
if ($result instanceof WP_Error) {
    throw new RuntimeException($result->get_error_message());
}
