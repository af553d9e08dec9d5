<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Chat;
use Runctl\DoNotRetry;
use Runctl\Run;
use Runctl\WordPress\Handler;

/**
 * Who a job runs as, and what it finds left over from another.
 *
 * @group rows
 */
final class WorkerTest extends SiteTestCase
{
    private Chat $chat;
    private string $session;

    protected function setUp(): void
    {
        parent::setUp();
        $this->chat = runctl_chat();
        $this->session = self::newSession($this->user);
    }

    protected function tearDown(): void
    {
        $this->chat->eraseSession($this->session);
        (new \ReflectionProperty(Handler::class, 'own'))->setValue(null, null);
    }

    public function testAMissingUsersJobFailsWithoutRunning(): void
    {
        $GLOBALS['wpdb']->delete($GLOBALS['wpdb']->users, ['ID' => $this->user->ID]);
        clean_user_cache($this->user);
        $run = $this->serve(self::giveUp(...));
        self::assertStringContainsString('does not exist', $run->error);
        self::assertCount(1, $this->chat->failedMessages($this->session));
    }

    public static function tables(): array
    {
        return [['wp_users'], ['wp_usermeta']];
    }

    /** @dataProvider tables */
    public function testADatabaseErrorFailsTheAttemptAndChangesNoUser(string $table): void
    {
        $this->user->set_role('author');
        clean_user_cache($this->user);
        wp_set_current_user(0);
        $break = static fn (string $query): string => str_replace("FROM $table ", 'FROM missing ', $query);
        add_filter('query', $break);
        $run = $this->serve(self::giveUp(...));
        remove_filter('query', $break);

        self::assertStringContainsString("Could not read user {$this->user->ID}", $run->error);
        self::assertCount(1, $this->chat->messages($this->session));
        self::assertTrue(user_can($this->user->ID, 'publish_posts'));
    }

    public function testAClosedConnectionIsOpenedBeforeTheJobsFirstQuery(): void
    {
        global $wpdb;
        $connection = static fn (): string => $wpdb->get_var('SELECT CONNECTION_ID()');
        $closed = $connection();
        $other = new \wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST);
        $errors = [];
        // wpdb would recover from this error, though not from MySQL's 4031, so no query may meet it.
        $probe = static function (string $query) use ($wpdb, &$errors): string {
            $wpdb->dbh->query('DO 1') || $errors[] = $query;
            return $query;
        };
        $this->chat->submit($this->session, 'hello');
        runctl_on_message(static function () use ($connection, &$seen): void {
            $seen = [get_current_user_id(), $connection()];
        });
        // What a worker reads as it starts, when its connection is new.
        rest_get_server();
        get_user_meta($this->user->ID);
        add_filter('query', $probe);
        $other->query("KILL $closed");
        runctl_serve(maxJobs: 1);
        remove_filter('query', $probe);

        self::assertSame([[], $this->user->ID], [$errors, $seen[0]]);
        self::assertNotSame($closed, $seen[1]);
    }

    public function testAChangeOfRolesReachesTheNextJob(): void
    {
        add_role($role = uniqid('role'), 'Writer', ['publish_posts' => true]);
        $this->user->set_role($role);
        $could = [];
        $job = static function () use ($role, &$could): void {
            $could[] = current_user_can('publish_posts');
            self::inNewRequest([], 'remove_role', $role);
        };
        $this->serve($job, $job);
        self::assertSame([true, false], $could);
    }

    public function testAJobThatIsLeftLeavesNothingBehind(): void
    {
        global $wpdb;
        add_filter('runctl_test_kept', '__return_true');
        $GLOBALS['wp_locale_switcher'] = $switcher = self::localeSwitcherWith('de_DE');
        $look = static fn (): array => [
            get_current_user_id(),
            get_current_blog_id(),
            get_locale(),
            ob_get_level(),
            date_default_timezone_get(),
            current_user_can('manage_options'),
            apply_filters('runctl_test_kept', false),
            current_filter(),
            get_post(),
            $wpdb->get_var("SELECT COUNT(*) FROM $wpdb->usermeta WHERE meta_key = 'uncommitted'"),
        ];
        $this->serve(static function () use ($look, $wpdb, &$before): never {
            $before = $look();
            $wpdb->query('START TRANSACTION');
            $wpdb->insert($wpdb->usermeta, ['meta_key' => 'uncommitted']);
            wp_set_current_user(1);
            is_multisite() && switch_to_blog(1);
            switch_to_locale('de_DE');
            ob_start();
            date_default_timezone_set('Asia/Tokyo');
            $GLOBALS['post'] = new \WP_Post(new \stdClass());
            add_filter('user_has_cap', static fn (): array => ['manage_options' => true]);
            remove_all_filters('runctl_test_kept');
            add_action('runctl_test_left', self::giveUp(...));
            do_action('runctl_test_left');
        }, static function () use ($look, &$after): void {
            $after = $look();
        });
        self::assertSame($before, $after);
        self::assertFalse($switcher->is_switched());
    }

    /** Answers one message with each handler, under runctl_serve(), and returns the last run. */
    private function serve(\Closure ...$handlers): Run
    {
        $count = count($handlers);
        array_map(fn () => $this->chat->submit($this->session, 'hello'), $handlers);
        runctl_on_message(static function () use (&$handlers): void {
            array_shift($handlers)();
        });
        self::logOf(static fn () => runctl_serve(maxJobs: $count));
        return $this->chat->getRun($this->chat->getSession($this->session)->latestRunId);
    }

    private static function giveUp(): never
    {
        throw new DoNotRetry('The handler ran.');
    }

    private static function localeSwitcherWith(string $locale): \WP_Locale_Switcher
    {
        add_filter('get_available_languages', static fn (): array => [$locale]);
        $switcher = new \WP_Locale_Switcher();
        $switcher->init();
        return $switcher;
    }
}
