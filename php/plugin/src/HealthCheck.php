<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\RunctlException;
use Runctl\UnauthenticatedException;

/** Tells Tools > Site Health whether runctl answers this site. */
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
            runctl()->getLease('site-health');
        } catch (UnauthenticatedException) {
            $mend = __('Set RUNCTL_API_KEY in wp-config.php to one of the server\'s API keys.', 'runctl');
            return self::result('critical', __('runctl refuses this site\'s key', 'runctl'), $mend);
        } catch (RunctlException $e) {
            return self::result('critical', __('This site cannot use runctl', 'runctl'), $e->getMessage());
        }
        $detail = __('The server accepts this site\'s key, and can read its database.', 'runctl');
        return self::result('good', __('runctl is connected', 'runctl'), $detail);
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
