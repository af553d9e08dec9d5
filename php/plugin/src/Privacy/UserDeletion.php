<?php

declare(strict_types=1);

namespace Runctl\WordPress\Privacy;

use Runctl\Chat;
use Runctl\Log;
use Runctl\RunctlException;

/** Erases a user's state with the account, since no eraser could find it later. WP-Cron tries again what fails. */
final class UserDeletion
{
    public const RETRY = 'runctl_erase_deleted_user';

    public function register(): void
    {
        add_action('delete_user', static function (int|string $userId): void {
            // On a network, this only takes the user off the current site.
            $here = new Scope((int) $userId, get_current_blog_id());
            self::erase(is_multisite() ? [$here] : Scope::allOf($here->userId));
        });
        add_action('wpmu_delete_user', static fn (int|string $userId) => self::erase(Scope::allOf((int) $userId)));
        add_action(self::RETRY, self::retry(...));
    }

    /** @param list<Scope> $scopes */
    private static function erase(array $scopes): void
    {
        if (!defined('RUNCTL_URL')) {
            return;
        }
        $erase = static fn (Chat $chat, string $sessionId) => $chat->eraseSession($sessionId);
        while ($scopes !== []) {
            $scope = array_shift($scopes);
            try {
                $scopes = [...$scope->visitPage($erase, 'erase'), ...$scopes];
            } catch (RunctlException $e) {
                Log::failure("erase the chat runs of the deleted user $scope->userId on site $scope->site", $e);
                if ($e->errorCode !== 'invalid_site') {
                    $left = array_map(get_object_vars(...), [$scope, ...$scopes]);
                    wp_schedule_single_event(time() + HOUR_IN_SECONDS, self::RETRY, [$left]);
                    return;
                }
            }
        }
    }

    /** @param non-empty-list<array<string, mixed>> $left Not objects, which WP-Cron would keep without this plugin. */
    private static function retry(array $left): void
    {
        $scopes = array_map(static fn (array $fields): Scope => new Scope(...$fields), $left);
        // The user may have been put back on the site since.
        if (!is_user_member_of_blog($scopes[0]->userId, $scopes[0]->site)) {
            self::erase($scopes);
        }
    }
}
