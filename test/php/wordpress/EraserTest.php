<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Chat;
use Runctl\Message;
use Runctl\NotFoundException;
use Runctl\WordPress\Privacy\UserDeletion;
use Runctl\Worker;

final class EraserTest extends SiteTestCase
{
    public function testErasesTheUserEverywhereAndNobodyElse(): void
    {
        $secret = uniqid('secret');
        $direct = runctl()->forOwner('user', $this->user->ID);
        $home = 'site:' . home_url();
        $ended = fn (Chat $chat, string $session) => [$chat, $chat->finish($chat->send($session, $secret)->run)];
        $forgotten = function (Chat $chat, ?string $workspace) use ($ended): array {
            $state = $ended($chat, $session = self::newSession($this->user, $workspace));
            self::deleteSession($session);
            return $state;
        };
        $states = [
            $ended(runctl_chat(), self::newSession($this->user)),
            $ended($direct->inWorkspace('team', 'stored'), self::newSession($this->user, 'team:stored')),
            $forgotten(runctl_chat(), null),
            $forgotten(runctl_chat('team:remembered'), 'team:remembered'),
            $forgotten($direct->inWorkspace('site', home_url()), $home),
            $forgotten($direct->inWorkspace('team', 'filtered'), 'team:filtered'),
        ];
        if (is_multisite()) {
            self::assertFalse(is_user_member_of_blog($this->user->ID, 1));
            switch_to_blog(1);
            $states[] = $ended(runctl_chat(), self::newSession($this->user));
            restore_current_blog();
        }
        $other = self::newUser();
        $othersSession = self::newSession($other, 'team:remembered');
        $othersChat = runctl_chat('team:remembered', $other->ID);
        $othersChat->send($othersSession, 'kept');

        $more = static fn (array $workspaces): array => [...$workspaces, 'team:filtered', 'not a workspace', '!:x'];
        add_filter('runctl_user_workspaces', $more);
        $removed = self::erase($this->user->user_email);
        remove_filter('runctl_user_workspaces', $more);

        self::assertTrue($removed);
        foreach ($states as [$chat, $run]) {
            self::assertRefused(NotFoundException::class, 'not_found', fn () => $chat->getRun($run->runId));
        }
        self::assertSame(0, self::rowsHolding($secret));
        self::assertSame('kept', $othersChat->messages($othersSession)[0]->message);
        self::assertFalse(self::erase($this->user->user_email), 'A second erasure found more.');
    }

    public function testFindsWorkspacesInDataMachinesTable(): void
    {
        global $wpdb;
        $chat = runctl()->forOwner('user', $this->user->ID)->inWorkspace('agent', '5');
        $run = $chat->startRun($session = self::newSession($this->user, 'agent:5'));
        self::deleteSession($session);

        $table = "{$wpdb->base_prefix}datamachine_chat_sessions";
        $wpdb->query($wpdb->prepare(
            "CREATE TABLE $table SELECT 'agent' workspace_type, '5' workspace_id,
             0 user_id, 'user' owner_type, %s owner_key_hash",
            hash('sha256', "user:{$this->user->ID}"),
        ));
        self::erase($this->user->user_email);
        $wpdb->query("DROP TABLE $table");
        self::assertRefused(NotFoundException::class, 'not_found', fn () => $chat->getRun($run->runId));
    }

    public function testErasesMoreSessionsThanOnePageHolds(): void
    {
        $chat = runctl_chat($workspace = uniqid('team:'));
        for ($i = 0; $i < 105; $i++) {
            $chat->startRun(self::newSession($this->user, $workspace));
        }
        self::assertTrue($chat->sessionPage()->hasMore, 'The sessions fit one page, so paging went untested.');
        self::erase($this->user->user_email);
        self::assertSame([], [...$chat->sessions()]);
    }

    /** @group network */
    public function testAnArchivedSiteIsReportedAndTheRestErased(): void
    {
        $site = wp_insert_site(['domain' => 'site.test', 'path' => '/archived/', 'user_id' => $this->user->ID]);
        wp_update_site($site, ['archived' => 1]);
        runctl_chat()->startRun(self::newSession($this->user));

        self::assertTrue(self::erase($this->user->user_email, retainedOn: $site));
    }

    /** @group rows */
    public function testTheTextHasLeftTheTableWhenItReportsSuccess(): void
    {
        runctl_chat()->submit(self::newSession($this->user), $secret = uniqid('secret'));
        runctl()->answer(static fn (Message $message, Worker $worker) => $worker->write($message->message));
        self::assertGreaterThan(0, self::rowsHolding($secret));
        self::erase($this->user->user_email);
        self::assertSame(0, self::rowsHolding($secret));
    }

    /** @group rows */
    public function testDeletingAUserErasesTheirState(): void
    {
        runctl_chat('team:1')->submit(self::newSession($this->user, 'team:1'), $secret = uniqid('secret'));
        $this->deleteUser();
        self::assertSame(0, self::rowsHolding($secret));
    }

    /** @group rows */
    public function testADeletionDuringAnOutageIsErasedLater(): void
    {
        runctl_chat('team:1')->submit(self::newSession($this->user, 'team:1'), $secret = uniqid('secret'));
        $refuse = static fn () => ['response' => ['code' => 400], 'body' => '', 'headers' => []];
        add_filter('pre_http_request', $refuse);
        self::logOf($this->deleteUser(...));
        remove_filter('pre_http_request', $refuse);
        self::assertGreaterThan(0, self::rowsHolding($secret));

        foreach (array_merge(...array_column(_get_cron_array(), UserDeletion::RETRY)) as $event) {
            do_action(UserDeletion::RETRY, ...$event['args']);
        }
        wp_unschedule_hook(UserDeletion::RETRY);
        self::assertSame(0, self::rowsHolding($secret));
    }

    public function testAnUnknownAddressHasNothingToErase(): void
    {
        self::assertFalse(self::erase('nobody@site.test'));
    }

    public function testAFailureIsNotReportedAsErased(): void
    {
        $error = self::inNewRequest(['TEST_KEY' => 'a-wrong-key'], 'first_erasure_error', $this->user->user_email);
        self::assertStringContainsString('Set RUNCTL_API_KEY', $error);
    }

    public function testAFailureIsLoggedWithItsCause(): void
    {
        $problem = '{"code":"internal","detail":"the cause","request_id":"r"}';
        $down = static fn () => ['response' => ['code' => 500], 'body' => $problem, 'headers' => []];
        $erase = apply_filters('wp_privacy_personal_data_erasers', [])['runctl']['callback'];
        add_filter('pre_http_request', $down);
        $log = self::logOf(fn () => $erase($this->user->user_email));
        remove_filter('pre_http_request', $down);
        self::assertMatchesRegularExpression("/runctl: could not erase .* user {$this->user->ID}: .*the cause/", $log);
    }

    private function deleteUser(): void
    {
        require_once ABSPATH . 'wp-admin/includes/user.php';
        require_once ABSPATH . 'wp-admin/includes/ms.php';
        is_multisite() ? wpmu_delete_user($this->user->ID) : wp_delete_user($this->user->ID);
    }

    /** Calls the eraser as WordPress does, and returns whether it removed anything. */
    private static function erase(string $email, ?int $retainedOn = null): bool
    {
        $erasers = apply_filters('wp_privacy_personal_data_erasers', []);
        self::assertSame('runctl', array_key_first($erasers));
        $removed = false;
        $retained = '';
        for ($page = 1; $page < 50; $page++) {
            $result = $erasers['runctl']['callback']($email, $page);
            self::assertIsArray($result, print_r($result, true));
            $retained .= $result['items_retained'] ? implode($result['messages']) : '';
            $removed = $removed || $result['items_removed'];
            if ($result['done']) {
                self::assertMatchesRegularExpression($retainedOn ? "/ site $retainedOn /" : '/^$/', $retained);
                return $removed;
            }
        }
        self::fail('The eraser never finished.');
    }

    /** Counts the rows of state that hold $text. */
    private static function rowsHolding(string $text): int
    {
        global $wpdb;
        $columns = [$wpdb->options => 'option_value'];
        if (is_multisite()) {
            $columns += ['wp_options' => 'option_value', 'wp_sitemeta' => 'meta_value'];
        }
        $rows = 0;
        foreach ($columns as $table => $value) {
            $rows += $wpdb->get_var("SELECT COUNT(*) FROM $table WHERE $value LIKE '%$text%'");
        }
        return $rows;
    }
}
