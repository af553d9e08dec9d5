<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\RunctlException;
use Runctl\UnauthenticatedException;

/** Tells Tools > Site Health whether runctl answers this site, and shares its database with agents-api. */
final class HealthCheck
{
    public function register(): void
    {
        add_filter('site_status_tests', function (array $tests): array {
            $tests['direct']['runctl'] = ['label' => 'runctl', 'test' => fn () => $this->run()->toArray('runctl')];
            return $tests;
        });
    }

    private function run(): HealthResult
    {
        try {
            // One read that needs the key, the site and the database.
            runctl(timeout: 5, retryFor: 0)->getLease('site-health');
        } catch (UnauthenticatedException) {
            $fix = __('Set RUNCTL_API_KEY in wp-config.php to one of the server\'s API keys.', 'runctl');
            return new HealthResult('critical', __('runctl refuses this site\'s key', 'runctl'), $fix);
        } catch (RunctlException $e) {
            $actions = $e->errorCode === 'site_copied' ? CopyGuard::confirmButton() : '';
            $label = __('This site cannot use runctl', 'runctl');
            return new HealthResult('critical', $label, $e->getMessage(), $actions);
        }
        // Either layout is right: one shares the runs of agents-api, and on the other its runtime answers jobs.
        if (defined('AGENTS_API_LOADED') && Marker::layout() === null) {
            $fix = __('Start the server on this site\'s database, with --wp-config.', 'runctl');
            return new HealthResult('recommended', __('runctl does not see the runs of agents-api', 'runctl'), $fix);
        }
        $detail = __('The server accepts this site\'s key, and can read its database.', 'runctl');
        return new HealthResult('good', __('runctl is connected', 'runctl'), $detail);
    }
}
