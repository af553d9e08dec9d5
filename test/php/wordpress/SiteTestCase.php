<?php

declare(strict_types=1);

namespace Runctl\Tests;

use PHPUnit\Framework\TestCase;

/** Runs inside WordPress with the plugin active, as a new user. On a network, the current site is the second. */
abstract class SiteTestCase extends TestCase
{
    use ErrorLog;
    use Refusals;

    protected const WITHOUT_PLUGIN = ['TEST_WITHOUT_PLUGIN' => '1'];

    protected \WP_User $user;

    protected function setUp(): void
    {
        self::assertTrue(wp_using_ext_object_cache());
        self::assertSame(is_multisite() ? 2 : 1, get_current_blog_id());
        $this->user = self::newUser();
        wp_set_current_user($this->user->ID);
    }

    protected static function newUser(): \WP_User
    {
        $login = uniqid('user');
        $fields = ['user_login' => $login, 'user_pass' => 'password', 'user_email' => "$login@site.test"];
        return new \WP_User(wp_insert_user($fields));
    }

    /** Stores a conversation as agents-api does, and returns its id, which ends in the post's. */
    protected static function newSession(\WP_User $owner, ?string $workspace = null): string
    {
        [$type, $id] = explode(':', $workspace ?? 'site:' . get_current_blog_id(), 2);
        $post = wp_insert_post(['post_type' => 'agents_api_session', 'post_status' => 'private']);
        $sessionId = uniqid('session') . "-$post";
        $meta = [
            'session_id' => $sessionId,
            'workspace_type' => $type,
            'workspace_id' => $id,
            'owner_type' => 'user',
            'owner_key' => $owner->ID,
        ];
        foreach ($meta as $key => $value) {
            add_post_meta($post, "_agents_api_$key", $value);
        }
        return $sessionId;
    }

    protected static function deleteSession(string $sessionId): void
    {
        wp_delete_post((int) explode('-', $sessionId)[1], true);
    }

    /**
     * Calls a function in another PHP process, which shares only the database and Redis with this one.
     *
     * @param array<string, string> $env Overrides for site/load.php.
     */
    protected static function inNewRequest(array $env, string $function, mixed ...$arguments): mixed
    {
        $command = [PHP_BINARY, __DIR__ . '/site/call.php', $function, json_encode($arguments)];
        $process = proc_open($command, [1 => ['pipe', 'w'], 2 => ['pipe', 'w']], $pipes, null, $env + getenv());
        $output = stream_get_contents($pipes[1]);
        $errors = stream_get_contents($pipes[2]);
        self::assertSame(0, proc_close($process), $output . $errors);
        return json_decode($output, true, flags: JSON_THROW_ON_ERROR);
    }
}
