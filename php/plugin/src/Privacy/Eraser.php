<?php

declare(strict_types=1);

namespace Runctl\WordPress\Privacy;

use Runctl\Chat;
use Runctl\InvalidRequestException;
use Runctl\Log;
use Runctl\WordPress\Advice;
use Runctl\WordPress\Workspaces;

/** Erases a user's runs, events and queued messages, for Tools > Erase Personal Data. */
final class Eraser
{
    public function register(): void
    {
        // First in line: a later eraser may delete the conversations that tell us the user's workspaces.
        add_filter('wp_privacy_personal_data_erasers', fn (array $erasers): array => [
            'runctl' => ['eraser_friendly_name' => __('Chat runs', 'runctl'), 'callback' => $this->erase(...)],
        ] + $erasers, PHP_INT_MAX);
    }

    /** WordPress calls this until it is done. A WP_Error leaves the request open, to be tried again. */
    private function erase(string $email, int $page = 1): array|\WP_Error
    {
        $result = ['items_removed' => false, 'items_retained' => false, 'messages' => []];
        $user = get_user_by('email', $email);
        if ($user === false) {
            return $result + ['done' => true];
        }
        $step = static function (Scope $scope) use (&$result): array {
            return self::erasePage($scope, $result);
        };
        try {
            $isDone = Progress::advance('erasing', $user->ID, $page, $step);
        } catch (\RuntimeException $e) {
            // WordPress's screen shows only that an error occurred.
            Log::failure("erase the chat runs of user $user->ID", $e);
            return new \WP_Error('runctl_erase_failed', Advice::for($e));
        }
        if ($isDone) {
            Workspaces::forget($user->ID);
        }
        return $result + ['done' => $isDone];
    }

    /** @return list<Scope> */
    private static function erasePage(Scope $scope, array &$result): array
    {
        try {
            return $scope->visitPage(static function (Chat $chat, string $sessionId) use (&$result): void {
                $chat->eraseSession($sessionId);
                $result['items_removed'] = true;
            }, 'erase');
        } catch (InvalidRequestException $e) {
            if ($e->errorCode !== 'invalid_site') {
                throw $e;
            }
            Log::failure("erase user $scope->userId on site $scope->site", $e);
            $result['items_retained'] = true;
            /* translators: 1: a site's id, 2: the server's reason. */
            $format = __('Chat runs on site %1$d could not be erased: %2$s', 'runctl');
            $result['messages'][] = esc_html(sprintf($format, $scope->site, $e->getMessage()));
            return [];
        }
    }
}
