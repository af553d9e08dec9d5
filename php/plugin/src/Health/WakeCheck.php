<?php

declare(strict_types=1);

namespace Runctl\WordPress\Health;

use Runctl\RunctlException;
use Runctl\WakeTest;
use Runctl\WordPress\Advice;
use Runctl\WordPress\Handler;
use Runctl\WordPress\WakeRoute;

/** Has runctl send this site a wake, and tells Tools > Site Health what stopped it, if anything. */
final class WakeCheck
{
    private const TEST = 'runctl-wake';

    public function register(): void
    {
        $run = fn (): array => $this->run()->toArray(self::TEST);
        add_filter('site_status_tests', static function (array $tests) use ($run): array {
            $tests['async'][self::TEST] = ['label' => 'runctl', 'test' => self::TEST, 'async_direct_test' => $run];
            return $tests;
        });
        // Not a REST route, since a blocked REST API is one of the things to report.
        add_action('wp_ajax_health-check-' . self::TEST, static function () use ($run): void {
            check_ajax_referer('health-check-site-status');
            if (!current_user_can('view_site_health_checks')) {
                wp_send_json_error(null, 403);
            }
            wp_send_json_success($run());
        });
    }

    private function run(): Result
    {
        try {
            $wake = runctl(timeout: 5, retryFor: 0)->testWake();
        } catch (RunctlException $e) {
            return $e->errorCode === 'wakes_off'
                ? self::withoutWakes()
                : new Result('recommended', __('No wake could be tested', 'runctl'), Advice::for($e));
        }
        if ($wake->status === WakeRoute::TEST_STATUS) {
            $detail = __('A test wake reached this site, which has a handler and can take jobs.', 'runctl');
            return new Result('good', __('runctl can wake this site', 'runctl'), $detail);
        }
        if ($wake->code === 'runctl_no_handler') {
            // Not critical, since a site of a network may have no chat.
            $fix = __('Call runctl_on_message() or runctl_assistant() from the action runctl_init.', 'runctl');
            return new Result('recommended', __('This site has no handler for chat messages', 'runctl'), $fix);
        }
        /* translators: 1: what to do, 2: what the runctl server saw. */
        $detail = sprintf(__('%1$s runctl reports: %2$s.', 'runctl'), self::advice($wake), $wake->cause);
        return new Result('critical', __('runctl cannot wake this site', 'runctl'), $detail);
    }

    private static function withoutWakes(): Result
    {
        return new Result(
            Handler::hasOwn() ? 'recommended' : 'good',
            __('runctl sends no wakes', 'runctl'),
            __('To answer messages, start the server with --wake-url wordpress, or run a worker.', 'runctl'),
        );
    }

    // phpcs:disable Generic.Files.LineLength -- translators need each sentence whole
    private static function advice(WakeTest $wake): string
    {
        return match (true) {
            $wake->status === null => __('The server cannot reach this site. Check its DNS and firewall, or give it --wake-connect.', 'runctl'),
            $wake->location !== null => __('The wake was redirected. Correct the site\'s address, or give the final one as --wake-url.', 'runctl'),
            $wake->delivered => __('Something other than the plugin answered, such as a cache or a holding page. Let POST /runctl/v1/wake through it.', 'runctl'),
            $wake->code === 'runctl_bad_signature' => __('The site that answered has another key. Check --wake-url.', 'runctl'),
            $wake->code === 'runctl_wake_expired' => __('The clocks of the server and this site are more than five minutes apart.', 'runctl'),
            $wake->code === 'runctl_site_copied' => __('The wake reached a copy of this site. Check --wake-url.', 'runctl'),
            str_starts_with($wake->code ?? '', 'runctl_') => __('The wake arrived, but no job could be taken. PHP\'s error log has the cause.', 'runctl'),
            $wake->code !== null => __('The REST route is blocked, probably by a security plugin. Allow /runctl/v1/wake without a login: it checks a signature.', 'runctl'),
            $wake->status === 401 => __('The site is behind basic auth. Exempt the REST route /runctl/v1/wake, or put user:password@ in --wake-url.', 'runctl'),
            $wake->status >= 500 => __('The site failed to answer. Look in the error logs of PHP and the web server.', 'runctl'),
            default => __('The REST route is blocked by the web server or a firewall. Allow POST /?rest_route=/runctl/v1/wake.', 'runctl'),
        };
    }
    // phpcs:enable
}
