<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\Chat;
use Runctl\Client;
use Runctl\InvalidRequestException;
use Runctl\WordPress\Page\Visitors;

/** Whose conversations a request or a job is about: a WordPress user, a visitor, or anyone that the site names. */
final class Owner
{
    public function __construct(public readonly string $type, public readonly string $key)
    {
    }

    public static function user(int $userId): ?self
    {
        return $userId > 0 ? new self('user', (string) $userId) : null;
    }

    /** The owner of this request, or null if it has none. */
    public static function current(): ?self
    {
        $userId = get_current_user_id();
        $name = apply_filters('runctl_owner', $userId > 0 ? "user:$userId" : Visitors::current());
        if ($name === null) {
            return null;
        }
        // An empty key, as from a missing cookie, would make all such visitors one owner.
        if (!is_string($name) || preg_match('/^([^:]+):(\s*\S.*)$/sD', $name, $parts) !== 1) {
            throw InvalidRequestException::because('The filter runctl_owner must return type:key, or null.');
        }
        return new self($parts[1], $parts[2]);
    }

    /** The id of the WordPress user that this names, or 0. */
    public function userId(): int
    {
        return $this->type === 'user' && preg_match('/^[1-9]\d{0,17}$/D', $this->key) === 1 ? (int) $this->key : 0;
    }

    /** The owner's conversations on the current site, or in a workspace written as `type:id`. */
    public function chat(?string $workspace = null, ?Client $client = null): Chat
    {
        $client ??= runctl();
        return Workspaces::enter($client->forOwner($this->type, $this->key), $workspace);
    }
}
