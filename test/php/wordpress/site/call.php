<?php

/** Calls one function in a request of its own: call.php FUNCTION JSON_ARGUMENTS. */

declare(strict_types=1);

require __DIR__ . '/load.php';

function site_health(string|false $home = false): array
{
    add_filter('pre_option_home', static fn () => $home);
    define('AGENTS_API_LOADED', true);
    return apply_filters('site_status_tests', ['direct' => []])['direct']['runctl']['test']();
}

function token_as(int $userId, string $sessionId): array
{
    wp_set_current_user($userId);
    $request = new WP_REST_Request('POST', '/runctl/v1/token');
    $request->set_body_params(['session_id' => $sessionId]);
    return rest_do_request($request)->get_data();
}

function first_erasure_error(string $email): ?string
{
    $result = apply_filters('wp_privacy_personal_data_erasers', [])['runctl']['callback']($email, 1);
    return $result instanceof WP_Error ? $result->get_error_message() : null;
}

function stop_at_first_text(int $userId, string $workspace, string $sessionId): void
{
    $chat = runctl_chat($workspace, $userId);
    $runId = $chat->getSession($sessionId)->latestRunId;
    foreach ($chat->follow($runId) as $event) {
        $event->type === 'delta' && $chat->cancel($runId, graceSeconds: 3600);
    }
}

function site_health_with_chat(string $publicUrl, string|false $home = false): array
{
    define('RUNCTL_PUBLIC_URL', $publicUrl);
    add_filter('home_url', static fn (string $url): string => $home ?: $url);
    runctl_on_message(static fn () => null);
    return site_health();
}

echo json_encode($argv[1](...json_decode($argv[2], true)), JSON_THROW_ON_ERROR);
