<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Client;
use Runctl\ForbiddenException;
use Runctl\Message;
use Runctl\Worker;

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

    public function testAPageGetsTheScriptAndWhatItNeedsToAskForTokens(): void
    {
        $options = runctl_script_options('0', 'team:42');
        self::assertSame(['0', 'team:42'], [$options['sessionId'], $options['workspace']]);
        self::assertSame(1, wp_verify_nonce($options['headers']['X-WP-Nonce'], 'wp_rest'));
        self::assertStringEndsWith('admin-ajax.php?action=runctl-nonce', $options['nonceUrl']);
        self::assertFileExists(str_replace(plugins_url(), WP_PLUGIN_DIR, $options['module']));
        wp_set_current_user(0);
        self::assertSame(['module', 'sessionId', 'tokenUrl'], array_keys(runctl_script_options('s')));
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

    public function testTheSiteCanNameAVisitorWhoseTokenNoOtherOriginGets(): void
    {
        $session = self::newSession($this->user);
        update_post_meta((int) explode('-', $session)[1], '_agents_api_owner_type', 'visitor');
        wp_set_current_user(0);
        $name = "visitor:{$this->user->ID}";
        add_filter('runctl_owner', static function (?string $owner) use (&$name): ?string {
            return $owner ?? $name;
        });
        try {
            self::assertSame($session, runctl_chat()->getSession($session)->sessionId);
            $origins = ['http://site.test' => 201, 'http://site.test.example' => 401, 'http://site' => 401];
            foreach ($origins + ['null' => 401] as $origin => $status) {
                self::assertSame($status, self::request(['session_id' => $session], $origin)->get_status(), $origin);
            }
            // A script element sends no Origin, and WordPress lets it name a method and a callback.
            $jsonp = ['_method' => 'POST', '_jsonp' => 'callback'];
            self::assertSame(401, self::request(['session_id' => $session], query: $jsonp)->get_status());
            $name = 'visitor:another';
            self::assertNoToken(403, ['session_id' => $session]);
            $name = 'visitor:';
            $log = self::logOf(fn () => self::assertNoToken(503, ['session_id' => $session]));
            self::assertStringContainsString('runctl_owner must return', $log);
        } finally {
            remove_all_filters('runctl_owner');
        }
    }

    /** @group rows */
    public function testATokenMayResumeOnlyIfTheSiteSaysSo(): void
    {
        $session = self::newSession($this->user);
        runctl_chat()->submit($session, 'publish it');
        runctl()->answer(fn (Message $message, Worker $worker) => $worker->pause());
        $run = runctl_chat()->getRun(runctl_chat()->getSession($session)->latestRunId);
        $resume = static function () use ($session, $run): void {
            $reply = self::request(['session_id' => $session, 'allow' => ['resume']])->get_data();
            (new Client($reply['url'], $reply['token']))->unowned()->resume($run->runId, $run->pause->id);
        };
        self::assertRefused(ForbiddenException::class, 'scope_forbidden', $resume);
        add_filter('runctl_allow_resume', '__return_true');
        $resume();
        remove_filter('runctl_allow_resume', '__return_true');
        self::assertTrue(runctl()->answer(fn () => null));
    }

    public function testAnOutageShowsTheUserNoDetails(): void
    {
        $session = self::newSession($this->user);
        $reply = self::inNewRequest(['TEST_KEY' => 'a-wrong-key'], 'token_as', $this->user->ID, $session);
        self::assertSame(['Chat is unavailable just now.', 503], [$reply['message'], $reply['data']['status']]);
    }

    private static function request(array $body, ?string $origin = null, array $query = []): \WP_REST_Response
    {
        $request = new \WP_REST_Request('POST', '/runctl/v1/token');
        $request->set_body_params($body);
        $request->set_query_params($query);
        $request->set_headers(array_filter(['origin' => $origin]));
        return rest_do_request($request);
    }

    private static function assertNoToken(int $status, array $body): void
    {
        $response = self::request($body);
        self::assertSame($status, $response->get_status(), json_encode($response->get_data()));
        self::assertArrayNotHasKey('token', $response->get_data());
    }
}
