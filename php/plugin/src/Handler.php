<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\Client;
use Runctl\DoNotRetry;
use Runctl\Job;
use Runctl\Message;
use Runctl\Worker;
use Runctl\WordPress\AgentsApi\Runtime;

/** What answers the site's jobs: its own handler, or else the runtime of agents-api. */
final class Handler
{
    private static ?self $own = null;

    private function __construct(private readonly \Closure $answer, public readonly int $ttlSeconds)
    {
    }

    public static function register(callable $answer, int $ttlSeconds): void
    {
        self::$own = new self($answer(...), $ttlSeconds);
    }

    public static function hasOwn(): bool
    {
        return self::$own !== null;
    }

    public static function current(): ?self
    {
        return self::$own ?? (Runtime::isAvailable() ? new self(Runtime::answer(...), Client::TTL_SECONDS) : null);
    }

    /** Answers as the job's user, or logged out if its owner is no user. */
    public function __invoke(Message $message, Worker $worker): void
    {
        $userId = self::userOf($worker->job);
        $previous = get_current_user_id();
        $switches = count($GLOBALS['_wp_switched_stack'] ?? []);
        // WordPress keeps the current user's capabilities if the id stays the same.
        wp_set_current_user(0);
        wp_set_current_user($userId);
        try {
            ($this->answer)($message, $worker);
        } finally {
            // A cancel, a pause or a failure skips the handler's restore_current_blog(), and another job may follow.
            while (count($GLOBALS['_wp_switched_stack'] ?? []) > $switches) {
                restore_current_blog();
            }
            wp_set_current_user($previous);
        }
    }

    /** The id of the job's user, whose rows are then in the cache, or 0 if its owner is no user. */
    private static function userOf(Job $job): int
    {
        $userId = (new Owner($job->ownerType ?? '', $job->ownerKey ?? ''))->userId();
        if ($userId === 0) {
            return 0;
        }
        try {
            $user = Database::checked("read user $userId", static function () use ($userId): \WP_User|false {
                get_user_meta($userId);
                return get_userdata($userId);
            });
        } catch (\RuntimeException $e) {
            // WordPress has cached the failed read as a user with no roles.
            wp_cache_delete($userId, 'user_meta');
            throw $e;
        }
        return $user === false ? throw new DoNotRetry("The job's owner, user $userId, does not exist.") : $userId;
    }
}
