<?php

declare(strict_types=1);

namespace Runctl\WordPress\Health;

use Runctl\RunctlException;
use Runctl\WordPress\Advice;
use Runctl\WordPress\CopyGuard;
use Runctl\WordPress\Handler;
use Runctl\WordPress\Marker;

/** Tells Tools > Site Health whether runctl answers this site and its pages, and shares its database with agents-api. */
final class ConnectionCheck
{
    public function register(): void
    {
        add_filter('site_status_tests', function (array $tests): array {
            $tests['direct']['runctl'] = ['label' => 'runctl', 'test' => fn () => $this->run()->toArray('runctl')];
            return $tests;
        });
    }

    private function run(): Result
    {
        try {
            // One read that needs the key, the site and the database.
            runctl(timeout: 5, retryFor: 0)->getLease('site-health');
        } catch (RunctlException $e) {
            $actions = $e->errorCode === 'site_copied' ? CopyGuard::confirmButton() : '';
            $label = __('This site cannot use runctl', 'runctl');
            return new Result('critical', $label, Advice::for($e), $actions);
        }
        $problem = self::answersMessages() ? BrowserAccess::problem() : null;
        if ($problem !== null) {
            return new Result('critical', __('Browsers cannot reach runctl', 'runctl'), $problem);
        }
        // Either layout is right: one shares the runs of agents-api, and on the other its runtime answers jobs.
        if (defined('AGENTS_API_LOADED') && Marker::layout() === null) {
            $fix = __('Start the server on this site\'s database, with --wp-config.', 'runctl');
            return new Result('recommended', __('runctl does not see the runs of agents-api', 'runctl'), $fix);
        }
        $detail = __('The server accepts this site\'s key, and can read its database.', 'runctl');
        return new Result('good', __('runctl is connected', 'runctl'), $detail);
    }

    /** Any other site may use runctl from PHP alone, as for leases. A runtime answers only where there are jobs. */
    private static function answersMessages(): bool
    {
        return Handler::hasOwn() || (Handler::current() !== null && Marker::hasJobs());
    }
}
