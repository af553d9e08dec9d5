<?php
// A site configured as the official Docker image is.

if (!function_exists('getenv_docker')) {
	function getenv_docker($name, $fallback) {
		if ($path = getenv($name . '_FILE')) {
			return rtrim(file_get_contents($path), "\r\n");
		} else if (($found = getenv($name)) !== false) {
			return $found;
		}
		return $fallback;
	}
}

define( 'DB_NAME', getenv_docker('WORDPRESS_DB_NAME', 'wordpress') );
define( 'DB_USER', getenv_docker('WORDPRESS_DB_USER', 'nobody') );
define( 'DB_PASSWORD', getenv_docker('WORDPRESS_DB_PASSWORD', 'nothing') );
define( 'DB_HOST', getenv_docker('WORDPRESS_DB_HOST', 'mysql') );
define( 'DB_CHARSET', getenv_docker('WORDPRESS_DB_CHARSET', 'utf8') );
define( 'WP_DEBUG', !!getenv_docker('WORDPRESS_DEBUG', '') );
$table_prefix = getenv_docker('WORDPRESS_TABLE_PREFIX', 'wp_');

if (isset($_SERVER['HTTP_X_FORWARDED_PROTO']) && strpos($_SERVER['HTTP_X_FORWARDED_PROTO'], 'https') !== false) {
	$_SERVER['HTTPS'] = 'on';
}
if ($extra = getenv_docker('WORDPRESS_CONFIG_EXTRA', '')) {
	eval($extra);
}
require_once ABSPATH . 'wp-settings.php';
