<?php

/** Loads the test site that the environment describes. Unless it has a folder, this stands in for wp-config.php. */

declare(strict_types=1);

$_SERVER += [
    'HTTP_HOST' => getenv('TEST_WP_HOST') ?: 'site.test',
    'REQUEST_URI' => getenv('TEST_WP_PATH') ?: '/',
    'REMOTE_ADDR' => '127.0.0.1',
];
if (getenv('TEST_WP_ROOT') !== false) {
    require getenv('TEST_WP_ROOT') . '/wp-load.php';
    return;
}

define('ABSPATH', getenv('TEST_WP_CORE') . '/');
define('WP_CONTENT_DIR', getenv('TEST_WP_CONTENT'));
foreach (['DB_HOST', 'DB_NAME', 'DB_USER', 'DB_PASSWORD'] as $name) {
    define($name, (string) getenv("TEST_$name"));
}
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');
define('DISABLE_WP_CRON', true);
define('WP_DISABLE_FATAL_ERROR_HANDLER', true);
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('WP_ACCESSIBLE_HOSTS', '*.runctl.test');
if (getenv('TEST_WP_PROXY') !== false) {
    define('WP_PROXY_HOST', parse_url(getenv('TEST_WP_PROXY'), PHP_URL_HOST));
    define('WP_PROXY_PORT', parse_url(getenv('TEST_WP_PROXY'), PHP_URL_PORT));
}

if (getenv('TEST_WP_NETWORK') === 'true') {
    define('MULTISITE', true);
    define('SUBDOMAIN_INSTALL', false);
    define('DOMAIN_CURRENT_SITE', 'site.test');
    define('PATH_CURRENT_SITE', '/');
}
if (getenv('TEST_WITHOUT_PLUGIN') !== false) {
    define('WP_PLUGIN_DIR', WP_CONTENT_DIR . '/no-plugins');
}
if (getenv('TEST_URL')) {
    define('RUNCTL_URL', getenv('TEST_URL'));
    define('RUNCTL_API_KEY', getenv('TEST_KEY'));
}

$GLOBALS['table_prefix'] = $table_prefix = 'wp_';

require ABSPATH . 'wp-settings.php';
