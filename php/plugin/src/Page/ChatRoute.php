<?php

declare(strict_types=1);

namespace Runctl\WordPress\Page;

use Runctl\Client;
use Runctl\ForbiddenException;
use Runctl\RunctlException;
use Runctl\TooManyRequestsException;
use Runctl\WordPress\Owner;

/**
 * POST /runctl/v1/chat: gives <runctl-chat> a token for its owner's current session, or 204 if there is none.
 *
 * Only `create` makes an identity or a session. `forget` leaves the session that it names, for New chat.
 */
final class ChatRoute
{
    private const NEW_SESSIONS_PER_HOUR = 60;

    /** The route's URL for one chat. It is the same for everybody. */
    public static function url(?string $workspace, ?string $agent): string
    {
        $url = add_query_arg('signature', self::sign($workspace, $agent), rest_url('runctl/v1/chat'));
        return $agent === null ? $url : add_query_arg('agent', rawurlencode($agent), $url);
    }

    public function register(): void
    {
        add_action('rest_api_init', fn () => register_rest_route('runctl/v1', '/chat', [
            'methods' => 'POST',
            'show_in_index' => false,
            'permission_callback' => $this->permits(...),
            'callback' => $this->respond(...),
            'args' => [
                'signature' => ['type' => 'string', 'required' => true],
                'workspace' => ['type' => 'string'],
                'agent' => ['type' => 'string'],
                'create' => ['type' => 'boolean', 'default' => false],
                'forget' => ['type' => 'string'],
            ],
        ]));
    }

    /** So that sessions are made only where a page offers a chat, and not in any workspace that a caller names. */
    private static function sign(?string $workspace, ?string $agent): string
    {
        return wp_hash(serialize(['runctl chat', get_current_blog_id(), $workspace, $agent]));
    }

    private function permits(\WP_REST_Request $request): bool
    {
        return Tokens::isFromThisSite($request)
            && hash_equals(self::sign($request['workspace'], $request['agent']), $request['signature']);
    }

    private function respond(\WP_REST_Request $request): \WP_REST_Response|\WP_Error
    {
        try {
            if (Owner::current() === null && !self::isVisitor()) {
                return self::refusal();
            }
            return $this->find($request) ?? ($request['create'] ? $this->create($request) : self::noSession());
        } catch (TooManyRequestsException $e) {
            return $e->errorCode === 'hourly_limit' ? self::tooMany($e) : Tokens::unavailable($e);
        } catch (RunctlException $e) {
            return Tokens::unavailable($e);
        }
    }

    private function find(\WP_REST_Request $request): \WP_REST_Response|\WP_Error|null
    {
        $owner = Owner::current();
        if ($owner === null) {
            return null;
        }
        $current = new CurrentSession($owner, $request['workspace'], $request['agent']);
        $sessionId = $current->get();
        if ($sessionId === null) {
            return null;
        }
        if ($sessionId === $request['forget']) {
            $current->forget();
            return null;
        }
        if (!Tokens::areAllowed($sessionId, $request['workspace'])) {
            return self::refusal();
        }
        try {
            return Tokens::reply(Tokens::client(), $owner, $sessionId, $request['workspace']);
        } catch (ForbiddenException $e) {
            // The session was swept or erased, or is that of the browser's last visitor.
            return $e->errorCode === 'owner_forbidden' ? null : throw $e;
        }
    }

    private function create(\WP_REST_Request $request): \WP_REST_Response|\WP_Error
    {
        $sessionId = CurrentSession::newId();
        if (!Tokens::areAllowed($sessionId, $request['workspace'])) {
            return self::refusal();
        }
        $client = Tokens::client();
        $owner = self::identify($client);
        if ($owner === null) {
            return self::refusal();
        }
        HourlyLimit::take($client, "owner:$owner->type:$owner->key", self::NEW_SESSIONS_PER_HOUR);
        $owner->chat($request['workspace'], $client)->createSession($sessionId, temporary: true);
        (new CurrentSession($owner, $request['workspace'], $request['agent']))->set($sessionId);
        return Tokens::reply($client, $owner, $sessionId, $request['workspace']);
    }

    /** Null if the filter runctl_owner turns a new visitor away. */
    private static function identify(Client $client): ?Owner
    {
        if (self::isVisitor()) {
            Visitors::identify($client);
        }
        return Owner::current();
    }

    private static function isVisitor(): bool
    {
        return !is_user_logged_in() && Visitors::areAllowed();
    }

    private static function noSession(): \WP_REST_Response
    {
        return new \WP_REST_Response(null, 204, ['Cache-Control' => 'no-store']);
    }

    private static function refusal(): \WP_Error
    {
        $status = rest_authorization_required_code();
        return new \WP_Error('runctl_forbidden', __('You may not chat here.', 'runctl'), ['status' => $status]);
    }

    private static function tooMany(TooManyRequestsException $cause): \WP_REST_Response
    {
        $message = __('There have been too many new chats. Please try again later.', 'runctl');
        $response = rest_convert_error_to_response(new \WP_Error('runctl_too_many', $message, ['status' => 429]));
        $response->header('Retry-After', (string) $cause->retryAfter);
        return $response;
    }
}
