<?php

declare(strict_types=1);

namespace Runctl\Tests;

final class CacheTest extends SiteTestCase
{
    public static function leaseFamilies(): array
    {
        return [
            ['datamachine_worker_runtime_lock'],
            ['datamachine_worker_runtime_lock_job-5'],
            ['datamachine_pipeline_ai_lease_' . md5('site') . '_1'],
            ['datamachine_schedule_lock_' . md5('hook')],
        ];
    }

    public function testCreatedChangedAndDeletedLeasesAreStaleOnlyWithoutThePlugin(): void
    {
        $name = uniqid('datamachine_worker_runtime_lock_');

        [$stale, $fresh] = self::readsAfter('get_option', $name, function () use ($name, &$lease): void {
            $lease = runctl()->acquireLease($name, 60);
        });
        self::assertSame([[], $lease->token], [$stale, $fresh['token']]);

        [$stale, $fresh] = self::readsAfter('get_option', $name, fn () => runctl()->refreshLease($lease, 600));
        self::assertSame($lease->expiresAt->getTimestamp(), $stale['expires_at']);
        self::assertGreaterThan($stale['expires_at'], $fresh['expires_at']);

        [$stale, $fresh] = self::readsAfter('get_option', $name, fn () => runctl()->releaseLease($lease));
        self::assertSame([$lease->token, []], [$stale['token'], $fresh]);
        self::assertFalse(self::inNewRequest([], 'get_option', $name), 'with no default');
    }

    public function testCreatedChangedAndDeletedWorkspaceStateIsStaleOnlyWithoutThePlugin(): void
    {
        global $wpdb;
        $workspace = uniqid('team:');
        $name = 'agents_api_chat_run_control_workspace_' . hash('sha256', $workspace);
        $session = self::newSession($this->user, $workspace);
        $chat = runctl_chat($workspace);

        [$stale, $fresh] = self::readsAfter('get_site_option', $name, fn () => $chat->startRun($session, 'r1'));
        self::assertSame([[], 'running'], [$stale, $fresh['runs']['r1']['status']]);

        [$stale, $fresh] = self::readsAfter('get_site_option', $name, fn () => $chat->cancel('r1'));
        self::assertSame(['running', 'cancelling'], [$stale['runs']['r1']['status'], $fresh['runs']['r1']['status']]);

        // runctl never deletes this row, except to quarantine it.
        [$stale, $fresh] = self::readsAfter('get_site_option', $name, fn () => is_multisite()
            ? $wpdb->delete($wpdb->sitemeta, ['meta_key' => $name])
            : $wpdb->delete($wpdb->options, ['option_name' => $name]));
        self::assertSame([['r1'], []], [array_keys($stale['runs']), $fresh]);
        self::assertFalse(self::inNewRequest([], 'get_site_option', $name), 'with no default');
    }

    public function testARunningLoopSeesACancel(): void
    {
        $name = 'agents_api_chat_run_control';
        $runId = runctl_chat()->startRun(self::newSession($this->user))->runId;
        self::assertSame('running', get_option($name)['runs'][$runId]['status']);

        [$stale] = self::readsAfter('get_option', $name, fn () => runctl_chat()->cancel($runId));
        self::assertSame('running', $stale['runs'][$runId]['status']);
        self::assertSame('cancelling', get_option($name)['runs'][$runId]['status']);
    }

    /** @dataProvider leaseFamilies */
    public function testARunningWorkerSeesALeaseComeAndGo(string $name): void
    {
        self::assertFalse(get_option($name));
        $lease = runctl()->acquireLease($name, 60);
        self::assertSame($lease->token, get_option($name)['token']);
        runctl()->releaseLease($lease);
        self::assertFalse(get_option($name));
    }

    public function testAddOptionDoesNotOverwriteAGenerationOnceCachedAsAbsent(): void
    {
        $name = uniqid('datamachine_schedule_generation_');
        self::assertFalse(get_option($name));
        runctl()->withLease($name, 60, fn ($lease) => runctl()->swap($lease, $name, null, 'from runctl'));

        self::assertSame('from runctl', get_option($name));
        self::assertFalse(add_option($name, 'from PHP', '', false));
        self::assertSame('from runctl', runctl()->getValue($name));
    }

    public function testAReleaseInPhpSparesItsSuccessor(): void
    {
        $name = uniqid('datamachine_schedule_lock_');
        add_option($name, ['token' => "100% PHP's", 'expires_at' => 1], '', false);

        self::assertSame("100% PHP's", get_option($name)['token']);
        $successor = runctl()->acquireLease($name, 60);
        self::assertFalse(delete_option($name));
        self::assertSame($successor->token, get_option($name)['token']);
    }

    public function testPhpStillReleasesItsOwnLease(): void
    {
        $name = uniqid('datamachine_schedule_lock_');
        add_option($name, ['token' => "100% PHP's \\ é", 'expires_at' => time() + 60], '', false);
        get_option($name);
        self::assertTrue(delete_option($name));
    }

    public function testADeleteThatFollowsNoReadIsUnconditional(): void
    {
        $name = uniqid('datamachine_schedule_lock_');
        $lease = runctl()->acquireLease($name, 60);
        get_option($name);
        runctl()->refreshLease($lease, 600);
        $GLOBALS['wpdb']->query('SELECT 1');
        self::assertTrue(delete_option($name));
    }

    public function testAFailedReadIsNotAFreeLease(): void
    {
        global $wpdb;
        $name = uniqid('datamachine_schedule_lock_');
        add_option($name, ['token' => 'held'], '', false);

        $break = static fn (string $query): string => str_contains($query, $name) ? 'SELECT no_such_column' : $query;
        add_filter('query', $break);
        $suppressed = $wpdb->suppress_errors();
        $value = get_option($name, []);
        $wpdb->suppress_errors($suppressed);
        remove_filter('query', $break);
        self::assertSame(['token' => 'held'], $value);
    }

    public function testOtherOptionsStayCached(): void
    {
        add_option($name = uniqid('datamachine_settings_'), 'value', '', false);
        $queries = get_num_queries();
        self::assertSame(['value', $queries], [get_option($name), get_num_queries()]);
    }

    /** Fills Redis from the row as it is, makes $change, and returns what is read without the plugin and with it. */
    private static function readsAfter(string $getter, string $name, callable $change): array
    {
        wp_cache_flush();
        self::inNewRequest(self::WITHOUT_PLUGIN, $getter, $name, []);
        $change();
        $withoutPlugin = self::inNewRequest(self::WITHOUT_PLUGIN, $getter, $name, []);
        return [$withoutPlugin, self::inNewRequest([], $getter, $name, [])];
    }
}
