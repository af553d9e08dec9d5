<?php

declare(strict_types=1);

namespace Runctl\WordPress\Page;

use Runctl\WordPress\Owner;

/**
 * Remembers which session an owner is chatting in, for each site, workspace and agent: in a user's meta, or else in a
 * cookie. It is only a hint, since runctl checks who owns a session.
 */
final class CurrentSession
{
    public const USER_META_PREFIX = '_runctl_session_';

    private readonly int $userId;
    private readonly string $scope;

    public function __construct(Owner $owner, ?string $workspace, ?string $agent)
    {
        $this->userId = $owner->userId();
        $this->scope = substr(hash('sha256', serialize([get_current_blog_id(), $workspace, $agent])), 0, 12);
    }

    public static function newId(): string
    {
        return 'chat_' . bin2hex(random_bytes(16));
    }

    public function get(): ?string
    {
        $id = $this->userId > 0 ? get_user_meta($this->userId, $this->metaKey(), true) : $this->cookie()->get();
        return is_string($id) && preg_match('/^chat_[0-9a-f]{32}$/D', $id) === 1 ? $id : null;
    }

    public function set(string $id): void
    {
        if ($this->userId > 0) {
            update_user_meta($this->userId, $this->metaKey(), $id);
        } else {
            $this->cookie()->set($id);
        }
    }

    public function forget(): void
    {
        if ($this->userId > 0) {
            delete_user_meta($this->userId, $this->metaKey());
        } else {
            $this->cookie()->clear();
        }
    }

    private function metaKey(): string
    {
        return self::USER_META_PREFIX . $this->scope;
    }

    private function cookie(): Cookie
    {
        return new Cookie("runctl_session_$this->scope");
    }
}
