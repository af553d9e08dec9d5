<?php

declare(strict_types=1);

use Runctl\Chat;
use Runctl\Client;
use Runctl\ForbiddenException;
use Runctl\UnavailableException;
use Runctl\WordPress\Workspaces;

/**
 * The client for the current site. Call it again after switch_to_blog(). The arguments are Client's.
 *
 * @throws UnavailableException If RUNCTL_URL or RUNCTL_API_KEY is not defined.
 */
function runctl(float $timeout = Client::TIMEOUT, float $retryFor = Client::RETRY_FOR): Client
{
    foreach (['RUNCTL_URL', 'RUNCTL_API_KEY'] as $constant) {
        if (!defined($constant) || !is_string(constant($constant))) {
            $hint = defined($constant) ? ' Under PHP-FPM, getenv() gives false unless the pool sets the variable.' : '';
            throw new UnavailableException("Define $constant in wp-config.php, as a string.$hint", 'not_configured');
        }
    }
    return (new Client(RUNCTL_URL, RUNCTL_API_KEY, $timeout, $retryFor))->forSite(get_current_blog_id());
}

/**
 * The conversations of a user on the current site.
 *
 * @param string|null $workspace An explicit workspace, as `type:id`. It is noted for the privacy eraser.
 * @param int|null $userId By default the current user. Name one in cron jobs and WP-CLI.
 * @throws ForbiddenException If nobody is logged in.
 */
function runctl_chat(?string $workspace = null, ?int $userId = null): Chat
{
    $userId ??= get_current_user_id();
    if ($userId <= 0) {
        throw new ForbiddenException('runctl_chat() needs a logged-in user, or a user id.', 'owner_required');
    }
    $chat = Workspaces::enter(runctl()->forOwner('user', $userId), $workspace);
    Workspaces::remember($userId, $workspace);
    return $chat;
}
