<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\ForbiddenException;
use Runctl\InvalidRequestException;
use Runctl\Log;
use Runctl\RunctlException;

/** POST /runctl/v1/token: gives a logged-in user a browser token for a session that runctl finds to be theirs. */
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

    private function permits(\WP_REST_Request $request): bool
    {
        return is_user_logged_in()
            && apply_filters('runctl_allow_token', true, $request['session_id'], $request['workspace']) === true;
    }

    private function respond(\WP_REST_Request $request): \WP_REST_Response|\WP_Error
    {
        $userId = get_current_user_id();
        try {
            $chat = runctl()->forOwner('user', $userId);
        } catch (RunctlException $e) {
            return self::unavailable($e);
        }
        try {
            $token = Workspaces::enter($chat, $request['workspace'])->browserToken($request['session_id']);
        } catch (ForbiddenException) {
            return new \WP_Error('runctl_forbidden', __('You have no such session.', 'runctl'), ['status' => 403]);
        } catch (InvalidRequestException $e) {
            return new \WP_Error('runctl_invalid_request', $e->getMessage(), ['status' => 400]);
        } catch (RunctlException $e) {
            return self::unavailable($e);
        }
        // Only now, so that made-up workspaces cannot fill the user's meta.
        Workspaces::remember($userId, $request['workspace']);

        return new \WP_REST_Response([
            'token' => $token->token,
            'expires_at' => $token->expiresAt->format('Y-m-d\TH:i:sp'),
            'url' => untrailingslashit(defined('RUNCTL_PUBLIC_URL') ? RUNCTL_PUBLIC_URL : RUNCTL_URL),
        ], 201, ['Cache-Control' => 'no-store']);
    }

    /** The cause may name internal hosts, so it goes to the log and not to the user. */
    private static function unavailable(RunctlException $cause): \WP_Error
    {
        Log::failure('make a browser token', $cause);
        return new \WP_Error('runctl_unavailable', __('Chat is unavailable just now.', 'runctl'), ['status' => 503]);
    }
}
