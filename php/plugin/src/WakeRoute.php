<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\Job;
use Runctl\Log;
use Runctl\Process\OutputBuffers;
use Runctl\RunctlException;

/**
 * POST /runctl/v1/wake: takes one job when runctl asks for a worker, answers, and then works the job.
 *
 * The server keeps the code of an error as the wake's cause, so each cause has its own.
 */
final class WakeRoute
{
    /** The answer to a test. A cache, a firewall or a holding page in our place would give 200 or 202. */
    public const TEST_STATUS = 204;

    /** What Standard Webhooks advises. The server itself honours a wake for only 10 seconds. */
    private const MAX_AGE_SECONDS = 300;

    public function register(): void
    {
        add_action('rest_api_init', fn () => register_rest_route('runctl/v1', '/wake', [
            'methods' => 'POST',
            'show_in_index' => false,
            'permission_callback' => $this->verify(...),
            'callback' => $this->respond(...),
        ]));
        // WordPress would take the web server's basic auth for a wrong application password, and refuse the wake.
        if (str_ends_with($_SERVER['REQUEST_URI'] ?? '', '/runctl/v1/wake')) {
            add_filter('application_password_is_api_request', '__return_false');
        }
    }

    private function verify(\WP_REST_Request $request): bool|\WP_Error
    {
        $key = defined('RUNCTL_API_KEY') && is_string(RUNCTL_API_KEY) ? trim(RUNCTL_API_KEY) : '';
        if ($key === '') {
            return self::error('not_configured', __('This site has no RUNCTL_API_KEY.', 'runctl'), 503);
        }
        $timestamp = (string) $request->get_header('webhook-timestamp');
        $signed = "{$request->get_header('webhook-id')}.$timestamp.{$request->get_body()}";
        $expected = 'v1,' . base64_encode(hash_hmac('sha256', $signed, $key, true));
        $signatures = explode(' ', (string) $request->get_header('webhook-signature'));
        if (array_filter($signatures, static fn (string $given): bool => hash_equals($expected, $given)) === []) {
            return self::error('bad_signature', __('The wake is not signed with this site\'s key.', 'runctl'), 401);
        }
        if (abs(time() - (int) $timestamp) > self::MAX_AGE_SECONDS) {
            return self::error('wake_expired', __('The wake is too old, or a clock is wrong.', 'runctl'), 401);
        }
        return true;
    }

    private function respond(\WP_REST_Request $request): \WP_REST_Response|\WP_Error
    {
        // Only the body is signed, and WordPress's parameters would include the query.
        $site = json_decode($request->get_body(), true)['data']['site'] ?? null;
        if (!self::isSite($site)) {
            return self::error('unknown_site', __('The wake names no site of this installation.', 'runctl'), 400);
        }
        // A --wake-url without {home} brings every site's wakes to one of them.
        if ($site !== get_current_blog_id()) {
            switch_to_blog($site);
        }
        $handler = Handler::current();
        if ($handler === null) {
            return self::error('no_handler', __('No handler is registered with runctl_on_message().', 'runctl'), 501);
        }
        ignore_user_abort(true);
        try {
            // A test takes too, and gets nothing, which shows that this process can reach the server.
            $job = runctl()->take(ttlSeconds: $handler->ttlSeconds, wakeId: $request->get_header('webhook-id') ?? '');
        } catch (RunctlException $e) {
            Log::failure('take a job', $e);
            $code = in_array($e->errorCode, ['site_copied', 'not_configured'], true) ? $e->errorCode : 'take_failed';
            return self::error($code, __('No job could be taken. PHP\'s error log has the cause.', 'runctl'), 503);
        }
        return $job === null ? new \WP_REST_Response(null, self::TEST_STATUS) : self::work($job, $handler);
    }

    private static function isSite(mixed $id): bool
    {
        return $id === get_current_blog_id() || (is_multisite() && is_int($id) && $id > 0 && get_site($id) !== null);
    }

    /** Not in a shutdown function, where a fatal error would leave the job to its TTL. */
    private static function work(Job $job, Handler $handler): never
    {
        status_header(202);
        header('Content-Length: 0');
        header('Connection: close');
        OutputBuffers::discardAbove(0);
        if (function_exists('fastcgi_finish_request')) {
            fastcgi_finish_request();
        } elseif (function_exists('litespeed_finish_request')) {
            litespeed_finish_request();
        } else {
            flush();
        }
        $job->work($handler);
        exit;
    }

    private static function error(string $code, string $message, int $status): \WP_Error
    {
        return new \WP_Error("runctl_$code", $message, ['status' => $status]);
    }
}
