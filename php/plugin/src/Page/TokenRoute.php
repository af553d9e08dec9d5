<?php

declare(strict_types=1);

namespace Runctl\WordPress\Page;

use Runctl\ForbiddenException;
use Runctl\InvalidRequestException;
use Runctl\RunctlException;
use Runctl\WordPress\Owner;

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
            return Tokens::unavailable($e);
        }
        return $owner !== null
            && Tokens::isFromThisSite($request)
            && Tokens::areAllowed($request['session_id'], $request['workspace']);
    }

    private function respond(\WP_REST_Request $request): \WP_REST_Response|\WP_Error
    {
        try {
            $client = Tokens::client();
        } catch (RunctlException $e) {
            return Tokens::unavailable($e);
        }
        try {
            return Tokens::reply($client, Owner::current(), $request['session_id'], $request['workspace']);
        } catch (ForbiddenException) {
            return new \WP_Error('runctl_forbidden', __('You have no such session.', 'runctl'), ['status' => 403]);
        } catch (InvalidRequestException $e) {
            return new \WP_Error('runctl_invalid_request', $e->getMessage(), ['status' => 400]);
        } catch (RunctlException $e) {
            return Tokens::unavailable($e);
        }
    }
}
