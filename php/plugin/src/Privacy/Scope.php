<?php

declare(strict_types=1);

namespace Runctl\WordPress\Privacy;

use Runctl\Chat;
use Runctl\InvalidRequestException;
use Runctl\Log;
use Runctl\WordPress\Marker;
use Runctl\WordPress\Workspaces;

/** A site or a workspace in which a user may have sessions, and how far they have been gone through. */
final class Scope
{
    public function __construct(
        public readonly int $userId,
        public readonly int $site,
        public readonly ?string $workspace = null,
        public readonly ?string $cursor = null,
    ) {
    }

    /** @return non-empty-list<self> This site, the user's other sites of the network, and their workspaces. */
    public static function allOf(int $userId): array
    {
        $here = get_current_blog_id();
        $scopes = [];
        $workspaces = [];
        foreach (self::sitesOf($userId) as $site) {
            $scopes[] = new self($userId, $site);
            $workspaces = [...$workspaces, ...self::workspacesOn($site, $userId)];
        }
        foreach (array_unique($workspaces) as $workspace) {
            $scopes[] = new self($userId, $here, $workspace);
        }
        return $scopes;
    }

    /** On the `rows` layout, the workspace `site:2` holds the very sessions of site 2, which has its own scope. */
    public function isAnotherNameOfASite(): bool
    {
        $names = array_map(static fn (int $site): string => "site:$site", self::sitesOf($this->userId));
        return in_array($this->workspace, $names, true) && Marker::hasJobs();
    }

    /**
     * Calls $visit for one page of the sessions. It asks runctl, so it finds those whose conversation is gone.
     *
     * @param \Closure(Chat, string): void $visit Gets the session's id.
     * @param string $verb What $visit does, for the log.
     * @return list<self> The rest of this scope, if it has more pages.
     * @throws InvalidRequestException With `invalid_site`, as for a site that is archived.
     */
    public function visitPage(\Closure $visit, string $verb): array
    {
        $owner = runctl()->forSite($this->site)->forOwner('user', $this->userId);
        try {
            $chat = Workspaces::enter($owner, $this->workspace);
            $page = $chat->sessionPage(cursor: $this->cursor);
        } catch (InvalidRequestException $e) {
            if ($this->workspace === null || ($e->status !== 0 && $e->errorCode !== 'invalid_workspace')) {
                throw $e;
            }
            // Nothing can have been stored under a name that runctl refuses, but it may be a misspelling.
            Log::failure("$verb user $this->userId in the workspace $this->workspace", $e);
            return [];
        }
        foreach ($page->items as $session) {
            $visit($chat, $session->sessionId);
        }
        return $page->hasMore ? [new self($this->userId, $this->site, $this->workspace, $page->cursor)] : [];
    }

    /** @return non-empty-list<int> The current site first. */
    private static function sitesOf(int $userId): array
    {
        $sites = wp_list_filter(get_blogs_of_user($userId, true), ['site_id' => get_current_network_id()]);
        $all = [get_current_blog_id(), ...array_keys($sites), ...Workspaces::sitesOf($userId)];
        return array_values(array_unique($all));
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
