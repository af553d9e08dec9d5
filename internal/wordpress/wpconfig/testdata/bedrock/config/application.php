<?php
// A site laid out as Bedrock lays one out.

use Roots\WPConfig\Config;

use function Env\env;

Env\Env::$options = Env\Env::CONVERT_BOOL | Env\Env::CONVERT_NULL | Env\Env::CONVERT_INT | Env\Env::STRIP_QUOTES;

$project = dirname(__DIR__);
if (file_exists("$project/.env")) {
    $files = file_exists("$project/.env.local") ? ['.env', '.env.local'] : ['.env'];
    $repository = Dotenv\Repository\RepositoryBuilder::createWithNoAdapters()
        ->addAdapter(Dotenv\Repository\Adapter\PutenvAdapter::class)
        ->immutable()
        ->make();
    $loader = Dotenv\Dotenv::create($repository, $project, $files, false);
    $loader->load();
    $loader->required(['DB_NAME']);
}

define('WP_ENV', env('WP_ENV') ?: 'production');
if (!env('WP_ENVIRONMENT_TYPE') && in_array(WP_ENV, ['production', 'staging'])) {
    Config::define('WP_ENVIRONMENT_TYPE', WP_ENV);
}
Config::define('WP_HOME', env('WP_HOME'));
Config::define('WP_CONTENT_URL', Config::get('WP_HOME') . '/app');

$table_prefix = env('DB_PREFIX') ?: 'wp_';
Config::define('DB_CHARSET', 'utf8mb4');
Config::define('DB_HOST', env('DB_HOST') ?: 'localhost');
Config::define('DB_NAME', env('DB_NAME'));
Config::define('DB_USER', env('DB_USER'));
Config::define('DB_PASSWORD', env('DB_PASSWORD'));
if (env('DB_SSL')) {
    Config::define('MYSQL_CLIENT_FLAGS', MYSQLI_CLIENT_SSL);
}
if (env('DATABASE_URL')) {
    $url = (object) parse_url(env('DATABASE_URL'));
    Config::define('DB_HOST', isset($url->port) ? "{$url->host}:{$url->port}" : $url->host);
    Config::define('DB_NAME', substr($url->path, 1));
    Config::define('DB_USER', $url->user);
    Config::define('DB_PASSWORD', isset($url->pass) ? $url->pass : null);
}

$overrides = __DIR__ . '/environments/' . WP_ENV . '.php';
if (file_exists($overrides)) {
    require_once $overrides;
}
Config::apply();
