<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Client;
use Runctl\ForbiddenException;

final class TokenTest extends SiteTestCase
{
    /**
     * @testWith [null]
     *           ["team:42"]
     */
    public function testTheOwnerGetsATokenForThatSessionAlone(?string $workspace): void
    {
        $session = self::newSession($this->user, $workspace);
        $response = self::request(array_filter(['session_id' => $session, 'workspace' => $workspace]));
        self::assertSame([201, 'no-store'], [$response->get_status(), $response->get_headers()['Cache-Control']]);

        $browser = (new Client($response->get_data()['url'], $response->get_data()['token']))->unowned();
        self::assertSame($session, $browser->getSession($session)->sessionId);
        $another = self::newSession($this->user, $workspace);
        self::assertRefused(ForbiddenException::class, 'scope_forbidden', fn () => $browser->getSession($another));
    }

    public function testALoggedOutVisitorGetsNone(): void
    {
        $session = self::newSession($this->user);
        wp_set_current_user(0);
        self::assertNoToken(401, ['session_id' => $session]);
        self::assertRefused(ForbiddenException::class, 'owner_required', runctl_chat(...));
    }

    public function testAnotherUserGetsNoneEvenIfAnAdministrator(): void
    {
        $session = self::newSession($this->user);
        foreach ([self::newUser()->ID, 1] as $userId) {
            wp_set_current_user($userId);
            self::assertNoToken(403, ['session_id' => $session]);
        }
    }

    public function testAMissingOrMisplacedSessionGetsNone(): void
    {
        self::assertNoToken(403, ['session_id' => 'no-such-session']);
        self::assertNoToken(403, ['session_id' => self::newSession($this->user, 'site:99')]);
        self::assertNoToken(403, ['session_id' => self::newSession($this->user), 'workspace' => 'team:42']);
        self::assertSame([], get_user_meta($this->user->ID, '_runctl_workspace'));
    }

    public function testBadInputGetsNone(): void
    {
        $session = self::newSession($this->user);
        self::assertNoToken(400, []);
        self::assertNoToken(400, ['session_id' => [$session]]);
        self::assertNoToken(400, ['session_id' => $session, 'workspace' => 'team']);
        self::assertNoToken(400, ['session_id' => $session, 'workspace' => "team:1\r\nRunctl-Owner: user:1"]);
    }

    public function testTheSiteCanRefuse(): void
    {
        add_filter('runctl_allow_token', '__return_false');
        try {
            self::assertNoToken(403, ['session_id' => self::newSession($this->user)]);
        } finally {
            remove_filter('runctl_allow_token', '__return_false');
        }
    }

    public function testAnOutageShowsTheUserNoDetails(): void
    {
        $session = self::newSession($this->user);
        $reply = self::inNewRequest(['TEST_KEY' => 'a-wrong-key'], 'token_as', $this->user->ID, $session);
        self::assertSame(['Chat is unavailable just now.', 503], [$reply['message'], $reply['data']['status']]);
    }

    private static function request(array $body): \WP_REST_Response
    {
        $request = new \WP_REST_Request('POST', '/runctl/v1/token');
        $request->set_body_params($body);
        return rest_do_request($request);
    }

    private static function assertNoToken(int $status, array $body): void
    {
        $response = self::request($body);
        self::assertSame($status, $response->get_status(), json_encode($response->get_data()));
        self::assertArrayNotHasKey('token', $response->get_data());
    }
}
