#!/bin/sh
# Installs Debian's WordPress in ROOT, with the plugin and the handler in answer.php.
# Usage: install.sh ROOT HOST, with wp-config.php's settings in the environment.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
core=/usr/share/wordpress
mkdir -p "$1/wp-content/plugins" "$1/wp-content/mu-plugins" "$1/wp-content/themes/plain"
cd "$1"

# wp-admin finds WordPress by its own real path, so it cannot be a link.
cp -RL "$core"/*.php "$core/wp-admin" .
ln -s "$core/wp-includes" .
"$here/../../php/package.sh" plugin .
unzip -q runctl-plugin.zip -d wp-content/plugins
cp "$here/answer.php" wp-content/mu-plugins/
echo '/* Theme Name: Plain */' >wp-content/themes/plain/style.css
echo '<?php wp_head(); while (have_posts()) { the_post(); the_title(); the_content(); } wp_footer();' >wp-content/themes/plain/index.php

cat >wp-config.php <<EOF
<?php
define('DB_HOST', '$DB_HOST');
define('DB_NAME', '$DB_NAME');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');
define('WP_DEFAULT_THEME', 'plain');
define('DISABLE_WP_CRON', true);
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('WP_ACCESSIBLE_HOSTS', '127.0.0.1');
define('RUNCTL_URL', '$RUNCTL_URL');
define('RUNCTL_API_KEY', '$RUNCTL_API_KEY');
define('MODEL_URL', '$MODEL_URL');
\$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
EOF

php -r '(new mysqli(getenv("DB_HOST"), "root", ""))->query("CREATE DATABASE " . getenv("DB_NAME"));'
php "$here/install.php" "$2"
