<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\ForbiddenException;
use Runctl\UnavailableException;
use Runctl\WordPress\CopyGuard;
use Runctl\WordPress\HomeWorkspaces;

/**
 * A site whose address changes. TestLiveSite has a copy with a database of its own.
 *
 * @group rows
 */
final class MoveTest extends SiteTestCase
{
    private const MOVED = 'https://moved.test';

    protected function tearDown(): void
    {
        remove_all_filters('pre_option_home');
        remove_all_filters('pre_http_request');
        delete_site_option(CopyGuard::OPTION);
        delete_option(HomeWorkspaces::OPTION);
    }

    public function testAMovedSiteKeepsItsHomeWorkspace(): void
    {
        $before = runctl_chat('site:' . home_url());
        $old = self::newSession($this->user, 'site:' . home_url());
        $run = $before->send($old, 'from before')->run;

        add_filter('pre_option_home', static fn () => self::MOVED);
        $after = runctl_chat('site:' . self::MOVED);
        $after->enqueue($old, 'from after');
        self::assertSame(['from before', 'from after'], array_column($before->messages($old), 'message'));
        self::assertSame($old, $after->getRun($run->runId)->sessionId);
        self::assertSame(1, $after->submit(self::newSession($this->user, 'site:' . self::MOVED), 'new')->position);

        // No other workspace and no other owner gains anything.
        foreach ([runctl_chat('site:https://other.test'), runctl_chat('site:' . self::MOVED, 1)] as $chat) {
            self::assertRefused(ForbiddenException::class, 'owner_forbidden', fn () => $chat->messages($old));
        }

        delete_user_meta($this->user->ID, '_runctl_workspace');
        $erase = apply_filters('wp_privacy_personal_data_erasers', [])['runctl']['callback'];
        for ($page = 1; !$erase($this->user->user_email, $page)['done'];) {
            $page++;
        }
        self::assertSame([], iterator_to_array($before->sessions()));
    }

    public function testAnEraseAfterAMoveReachesTheFormerName(): void
    {
        $before = runctl_chat('site:' . home_url());
        $session = self::newSession($this->user, 'site:' . home_url());
        $before->send($session, 'from before');

        add_filter('pre_option_home', static fn () => self::MOVED);
        runctl_chat('site:' . self::MOVED)->eraseSession($session);
        self::assertSame([], iterator_to_array($before->sessions()));
    }

    public function testACopyAtTheAddressThatTheSiteHasLeftIsRefused(): void
    {
        runctl();
        self::assertSame('good', self::inNewRequest([], 'site_health', self::MOVED)['status']);
        $result = self::inNewRequest(['TEST_URL' => getenv('TEST_OTHER_URL')], 'site_health');
        self::assertStringContainsString('may be a copy', $result['description']);
    }

    public function testAServerThatReadsAnotherDatabaseIsRefusedOnlyAfterAChange(): void
    {
        runctl();
        $elsewhere = ['TEST_URL' => getenv('TEST_OTHER_URL'), 'TEST_WP_PATH' => '/']; // It has only one site.
        self::assertSame('good', self::inNewRequest($elsewhere, 'site_health')['status']);

        $result = self::inNewRequest($elsewhere, 'site_health', self::MOVED);
        self::assertSame('critical', $result['status']);
        self::assertStringContainsString('may be a copy', $result['description']);
        self::assertSame('good', self::inNewRequest([], 'site_health', self::MOVED)['status']);
    }

    public function testACopyThatWasMadeBeforeThePluginKeptARecordIsRefused(): void
    {
        delete_site_option(CopyGuard::OPTION);
        $result = self::inNewRequest(['TEST_URL' => getenv('TEST_OTHER_URL')], 'site_health');
        self::assertStringContainsString('may be a copy', $result['description']);
    }

    public function testAChangeIsNotAcceptedWhileTheServerCannotSay(): void
    {
        runctl();
        add_filter('pre_option_home', static fn () => self::MOVED);
        add_filter('pre_http_request', static fn () => new \WP_Error('offline'));
        for ($call = 0; $call < 2; $call++) {
            self::assertRefused(UnavailableException::class, 'no_reply', fn () => runctl(retryFor: 0));
        }
    }
}
