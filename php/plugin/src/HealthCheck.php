<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\RunctlException;
use Runctl\UnauthenticatedException;

/** Tells Tools > Site Health whether runctl answers this site, and sees the runs of agents-api. */
final class HealthCheck
{
    public function register(): void
    {
        add_filter('site_status_tests', function (array $tests): array {
            $tests['direct']['runctl'] = ['label' => 'runctl', 'test' => $this->run(...)];
            return $tests;
        });
    }

    private function run(): array
    {
        try {
            // One read that needs the key, the site and the database.
            runctl(timeout: 5, retryFor: 0)->getLease('site-health');
        } catch (UnauthenticatedException) {
            $fix = __('Set RUNCTL_API_KEY in wp-config.php to one of the server\'s API keys.', 'runctl');
            return self::result('critical', __('runctl refuses this site\'s key', 'runctl'), $fix);
        } catch (RunctlException $e) {
            return self::result('critical', __('This site cannot use runctl', 'runctl'), $e->getMessage());
        }
        if (defined('AGENTS_API_LOADED') && self::recordedLayout() !== 'agents-api') {
            $fix = __('To share runs, the server must use this site\'s database, with --layout agents-api.', 'runctl');
            return self::result('recommended', __('runctl does not see the runs of agents-api', 'runctl'), $fix);
        }
        $detail = __('The server accepts this site\'s key, and can read its database.', 'runctl');
        return self::result('good', __('runctl is connected', 'runctl'), $detail);
    }

    /** The layout that a server has recorded in this database, or null if none has used it. */
    private static function recordedLayout(): ?string
    {
        global $wpdb;

        $table = $wpdb->get_blog_prefix(get_main_site_id()) . 'options';
        $marker = $wpdb->get_var("SELECT option_value FROM $table WHERE option_name = 'runctl_marker'");
        return json_decode((string) $marker, true)['data']['layout'] ?? null;
    }

    private static function result(string $status, string $label, string $detail): array
    {
        return [
            'test' => 'runctl',
            'status' => $status,
            'label' => $label,
            'description' => '<p>' . esc_html($detail) . '</p>',
            'badge' => ['label' => __('Chat', 'runctl'), 'color' => 'blue'],
            'actions' => '',
        ];
    }
}
