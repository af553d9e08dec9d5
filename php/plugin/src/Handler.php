<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\Client;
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
        $userId = (new Owner($worker->job->ownerType ?? '', $worker->job->ownerKey ?? ''))->userId();
        $previous = get_current_user_id();
        $switches = count($GLOBALS['_wp_switched_stack'] ?? []);
        wp_set_current_user($userId > 0 && get_userdata($userId) !== false ? $userId : 0);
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
}
