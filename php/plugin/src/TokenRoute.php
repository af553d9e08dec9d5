<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\ForbiddenException;
use Runctl\InvalidRequestException;
use Runctl\Log;
use Runctl\RunctlException;

/** POST /runctl/v1/token: gives the request's owner a browser token for a session that runctl finds to be theirs. */
final class TokenRoute
{
    public function register(): void
    {
        add_action('rest_api_init', fn () => register_rest_route('runctl/v1', '/token', [
            'methods' => 'POST',
            'permission_callback' => $this->permits(...),
            'callback' => $this->respond(...),
            'args' => [
                'session_id' => ['type' => 'string', 'required' => true, 'minLength' => 1],
                'workspace' => ['type' => 'string', 'description' => __('A workspace, as type:id.', 'runctl')],
            ],
        ]));
    }

    private function permits(\WP_REST_Request $request): bool|\WP_Error
    {
        try {
            $owner = Owner::current();
        } catch (InvalidRequestException $e) {
            return self::unavailable($e);
        }
        return $owner !== null
            && (is_user_logged_in() || self::isFromThisSite($request))
            && apply_filters('runctl_allow_token', true, $request['session_id'], $request['workspace']) === true;
    }

    /** A visitor's cookie comes with no nonce, and WordPress lets a page of any origin read a REST reply. */
    private static function isFromThisSite(\WP_REST_Request $request): bool
    {
        // With JSONP and `_method`, another site's script element could call the route, and it sends no Origin.
        if (isset($request->get_query_params()['_jsonp'])) {
            return false;
        }
        $origin = $request->get_header('origin');
        return $origin === null || str_starts_with(home_url('/'), "$origin/") || is_allowed_http_origin($origin);
    }

    private function respond(\WP_REST_Request $request): \WP_REST_Response|\WP_Error
    {
        [$sessionId, $workspace] = [$request['session_id'], $request['workspace']];
        try {
            $owner = Owner::current();
            $chat = $owner->chat();
        } catch (RunctlException $e) {
            return self::unavailable($e);
        }
        $allow = apply_filters('runctl_allow_resume', false, $sessionId, $workspace) === true ? ['resume'] : [];
        try {
            $token = Workspaces::enter($chat, $workspace)->browserToken($sessionId, allow: $allow);
        } catch (ForbiddenException) {
            return new \WP_Error('runctl_forbidden', __('You have no such session.', 'runctl'), ['status' => 403]);
        } catch (InvalidRequestException $e) {
            return new \WP_Error('runctl_invalid_request', $e->getMessage(), ['status' => 400]);
        } catch (RunctlException $e) {
            return self::unavailable($e);
        }
        // Only now, so that made-up workspaces cannot fill the user's meta.
        Workspaces::remember($owner->userId(), $workspace);

        return new \WP_REST_Response([
            'token' => $token->token,
            'expires_at' => $token->expiresAt->format('Y-m-d\TH:i:sp'),
            'url' => Script::serverUrl(),
        ], 201, ['Cache-Control' => 'no-store']);
    }

    /** The cause may name internal hosts, so it goes to the log and not to the user. */
    private static function unavailable(RunctlException $cause): \WP_Error
    {
        Log::failure('make a browser token', $cause);
        return new \WP_Error('runctl_unavailable', __('Chat is unavailable just now.', 'runctl'), ['status' => 503]);
    }
}
