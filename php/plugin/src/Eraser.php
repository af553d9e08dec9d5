<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\InvalidRequestException;
use Runctl\Log;

/**
 * Erases a user's runs, events and queued messages, for Tools > Erase Personal Data.
 *
 * It asks runctl which sessions have state, so it also finds those that the conversation store has forgotten.
 * WordPress calls it until it is done. Each call erases one page of one place, which is a site or a workspace;
 * the places still to do wait in a transient, and are worked out again if that is lost.
 *
 * @phpstan-type Place array{site: int, workspace: string|null, cursor: string|null}
 */
final class Eraser
{
    public function register(): void
    {
        // First in line: a later eraser may delete the conversations that tell us the user's workspaces.
        add_filter('wp_privacy_personal_data_erasers', fn (array $erasers): array => [
            'runctl' => ['eraser_friendly_name' => __('Chat runs', 'runctl'), 'callback' => $this->erase(...)],
        ] + $erasers, PHP_INT_MAX);
    }

    /** A WP_Error leaves the request open, to be tried again. */
    private function erase(string $email, int $page = 1): array|\WP_Error
    {
        $result = ['items_removed' => false, 'items_retained' => false, 'messages' => [], 'done' => true];
        $user = get_user_by('email', $email);
        if ($user === false) {
            return $result;
        }
        $transient = "runctl_erasing_$user->ID";
        try {
            $places = ($page > 1 ? get_transient($transient) : false) ?: self::places($user->ID);
            $places = [...self::erasePage($user->ID, array_shift($places), $result), ...$places];
        } catch (\RuntimeException $e) {
            // WordPress's screen shows only that an error occurred.
            Log::failure("erase the chat runs of user $user->ID", $e);
            return new \WP_Error('runctl_erase_failed', $e->getMessage());
        }
        if ($places !== []) {
            set_transient($transient, $places, HOUR_IN_SECONDS);
            return ['done' => false] + $result;
        }
        delete_transient($transient);
        Workspaces::forget($user->ID);
        return $result;
    }

    /**
     * @param Place $place
     * @return list<Place> The rest of this place, if it has more pages.
     */
    private static function erasePage(int $userId, array $place, array &$result): array
    {
        $owner = runctl()->forSite($place['site'])->forOwner('user', $userId);
        try {
            $chat = Workspaces::enter($owner, $place['workspace']);
            $page = $chat->sessionPage(cursor: $place['cursor']);
        } catch (InvalidRequestException $e) {
            if ($place['workspace'] !== null && ($e->status === 0 || $e->errorCode === 'invalid_workspace')) {
                // Nothing can have been stored under a name that runctl refuses, but it may be a misspelling.
                Log::failure("erase user $userId in the workspace {$place['workspace']}", $e);
                return [];
            }
            if ($e->errorCode !== 'invalid_site') {
                throw $e;
            }
            Log::failure("erase user $userId on site {$place['site']}", $e);
            $result['items_retained'] = true;
            /* translators: 1: a site's id, 2: the server's reason. */
            $format = __('Chat runs on site %1$d could not be erased: %2$s', 'runctl');
            $result['messages'][] = esc_html(sprintf($format, $place['site'], $e->getMessage()));
            return [];
        }
        foreach ($page->items as $session) {
            $chat->eraseSession($session->sessionId);
            $result['items_removed'] = true;
        }
        return $page->hasMore ? [['cursor' => $page->cursor] + $place] : [];
    }

    /** @return non-empty-list<Place> This site, the user's other sites of the network, and their workspaces. */
    private static function places(int $userId): array
    {
        $here = get_current_blog_id();
        $sites = wp_list_filter(get_blogs_of_user($userId, true), ['site_id' => get_current_network_id()]);
        $places = [];
        $workspaces = [];
        foreach (array_unique([$here, ...array_keys($sites)]) as $site) {
            $places[] = ['site' => $site, 'workspace' => null, 'cursor' => null];
            $workspaces = [...$workspaces, ...self::workspacesOn($site, $userId)];
        }
        foreach (array_unique($workspaces) as $workspace) {
            $places[] = ['site' => $here, 'workspace' => $workspace, 'cursor' => null];
        }
        return $places;
    }

    /** @return list<string> */
    private static function workspacesOn(int $site, int $userId): array
    {
        if (!is_multisite()) {
            return Workspaces::of($userId);
        }
        switch_to_blog($site);
        try {
            return Workspaces::of($userId);
        } finally {
            restore_current_blog();
        }
    }
}
