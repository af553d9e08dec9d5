<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\Chat;
use Runctl\InvalidRequestException;

/** Knows where a user has chatted. runctl stores only hashes of workspaces' names, so it cannot list them. */
final class Workspaces
{
    public const USER_META = '_runctl_workspace';
    /** A user of a network can chat on a site without being its member. */
    public const SITES_META = '_runctl_site';

    /** Moves $chat into a workspace written as `type:id`. Null leaves it site-local. */
    public static function enter(Chat $chat, ?string $workspace): Chat
    {
        if ($workspace === null) {
            return $chat;
        }
        if (!str_contains($workspace, ':')) {
            throw InvalidRequestException::because('Write a workspace as type:id, such as team:42.');
        }
        return $chat->inWorkspace(...explode(':', $workspace, 2));
    }

    /** Keeps the site and the workspace, for after the conversation store has forgotten the user's sessions there. */
    public static function remember(int $userId, ?string $workspace): void
    {
        if ($userId > 0 && $workspace !== null && !in_array($workspace, self::remembered($userId), true)) {
            add_user_meta($userId, self::USER_META, wp_slash($workspace));
        }
        if ($userId > 0 && is_multisite() && !in_array(get_current_blog_id(), self::sitesOf($userId), true)) {
            add_user_meta($userId, self::SITES_META, get_current_blog_id());
        }
    }

    /** @return list<int> The sites of this network that the user has chatted on. */
    public static function sitesOf(int $userId): array
    {
        $isHere = static fn (int $site): bool => get_site($site)?->network_id === get_current_network_id();
        $sites = is_multisite() ? get_user_meta($userId, self::SITES_META) : [];
        return array_values(array_filter(array_map(intval(...), $sites ?: []), $isHere));
    }

    public static function forget(int $userId): void
    {
        delete_user_meta($userId, self::USER_META);
        delete_user_meta($userId, self::SITES_META);
    }

    /**
     * Every workspace that the current site knows the user to have state in, or that is its own.
     *
     * @return list<string>
     */
    public static function of(int $userId): array
    {
        $workspaces = [
            'site:' . get_current_blog_id(),
            HomeWorkspaces::current(), // Data Machine's default
            ...HomeWorkspaces::former(),
            ...self::remembered($userId),
            ...self::inAgentsApi($userId),
            ...self::inDataMachine($userId),
        ];
        return array_values(array_unique(apply_filters('runctl_user_workspaces', $workspaces, $userId)));
    }

    /** @return list<string> */
    private static function remembered(int $userId): array
    {
        return get_user_meta($userId, self::USER_META) ?: [];
    }

    /** @return list<string> */
    private static function inAgentsApi(int $userId): array
    {
        // An owner of another type may have the same key. That only adds a workspace with nothing to erase.
        return self::column(
            "SELECT DISTINCT CONCAT(t.meta_value, ':', i.meta_value) FROM {$GLOBALS['wpdb']->postmeta} o
             JOIN {$GLOBALS['wpdb']->postmeta} t ON t.post_id = o.post_id AND t.meta_key = '_agents_api_workspace_type'
             JOIN {$GLOBALS['wpdb']->postmeta} i ON i.post_id = o.post_id AND i.meta_key = '_agents_api_workspace_id'
             WHERE o.meta_key = '_agents_api_owner_key' AND o.meta_value = %s",
            (string) $userId,
        );
    }

    /** @return list<string> */
    private static function inDataMachine(int $userId): array
    {
        global $wpdb;

        $table = $wpdb->base_prefix . 'datamachine_chat_sessions';
        if (self::column('SHOW TABLES LIKE %s', $wpdb->esc_like($table)) === []) {
            return [];
        }
        return self::column(
            "SELECT DISTINCT CONCAT(workspace_type, ':', workspace_id) FROM $table
             WHERE user_id = %d OR (owner_type = 'user' AND owner_key_hash = %s)",
            $userId,
            hash('sha256', "user:$userId"),
        );
    }

    /** @return list<string> */
    private static function column(string $query, string|int ...$arguments): array
    {
        global $wpdb;

        $read = static fn (): array => $wpdb->get_col($wpdb->prepare($query, ...$arguments));
        return Database::checked('list the user\'s workspaces', $read);
    }
}
