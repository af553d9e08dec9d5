<?php

declare(strict_types=1);

namespace Runctl\WordPress\Page;

use Runctl\Client;
use Runctl\ForbiddenException;
use Runctl\Log;
use Runctl\RunctlException;
use Runctl\WordPress\Owner;
use Runctl\WordPress\Script;
use Runctl\WordPress\Workspaces;

/** What the routes that give out browser tokens share: who may ask, and the replies. */
final class Tokens
{
    /** It never retries. The page does, and meanwhile holds no PHP process. */
    public static function client(): Client
    {
        return runctl(retryFor: 0);
    }

    /** A user has shown a nonce. A visitor has none, and WordPress lets a page of any origin read a REST reply. */
    public static function isFromThisSite(\WP_REST_Request $request): bool
    {
        if (is_user_logged_in()) {
            return true;
        }
        // With `_method`, another site's link or JSONP script could call the route, and neither sends an Origin.
        if (isset($request->get_query_params()['_method'])) {
            return false;
        }
        $origin = $request->get_header('origin');
        return $origin === null || str_starts_with(home_url('/'), "$origin/") || is_allowed_http_origin($origin);
    }

    public static function areAllowed(string $sessionId, ?string $workspace): bool
    {
        return apply_filters('runctl_allow_token', true, $sessionId, $workspace) === true;
    }

    /** @throws ForbiddenException If the session is missing or another's. */
    public static function reply(Client $client, Owner $owner, string $sessionId, ?string $workspace): \WP_REST_Response
    {
        $allow = apply_filters('runctl_allow_resume', false, $sessionId, $workspace) === true ? ['resume'] : [];
        $token = $owner->chat($workspace, $client)->browserToken($sessionId, allow: $allow);
        // Only now, so that made-up workspaces cannot fill the user's meta.
        Workspaces::remember($owner->userId(), $workspace);

        return new \WP_REST_Response([
            'token' => $token->token,
            'expires_at' => $token->expiresAt->format('Y-m-d\TH:i:sp'),
            'url' => Script::serverUrl(),
            'session_id' => $sessionId,
        ], 201, ['Cache-Control' => 'no-store']);
    }

    /** The cause may name internal hosts, so it goes to the log and not to the user. */
    public static function unavailable(RunctlException $cause): \WP_Error
    {
        Log::failure('make a browser token', $cause);
        return new \WP_Error('runctl_unavailable', __('Chat is unavailable just now.', 'runctl'), ['status' => 503]);
    }
}
