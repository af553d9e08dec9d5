<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\RunctlException;

/** Tells Tools > Site Health whether runctl answers this site and its pages, and shares its database with agents-api. */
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
        } catch (RunctlException $e) {
            $actions = $e->errorCode === 'site_copied' ? CopyGuard::confirmButton() : '';
            $label = __('This site cannot use runctl', 'runctl');
            return new HealthResult('critical', $label, Advice::for($e), $actions);
        }
        $obstacle = self::answersMessages() ? BrowserAccess::obstacle() : null;
        if ($obstacle !== null) {
            return new HealthResult('critical', __('Browsers cannot reach runctl', 'runctl'), $obstacle);
        }
        // Either layout is right: one shares the runs of agents-api, and on the other its runtime answers jobs.
        if (defined('AGENTS_API_LOADED') && Marker::layout() === null) {
            $fix = __('Start the server on this site\'s database, with --wp-config.', 'runctl');
            return new HealthResult('recommended', __('runctl does not see the runs of agents-api', 'runctl'), $fix);
        }
        $detail = __('The server accepts this site\'s key, and can read its database.', 'runctl');
        return new HealthResult('good', __('runctl is connected', 'runctl'), $detail);
    }

    /** Any other site may use runctl from PHP alone, as for leases. A runtime answers only where there are jobs. */
    private static function answersMessages(): bool
    {
        return Handler::hasOwn() || (Handler::current() !== null && Marker::hasJobs());
    }
}
