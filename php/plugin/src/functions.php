<?php

declare(strict_types=1);

use Runctl\Chat;
use Runctl\Client;
use Runctl\ForbiddenException;
use Runctl\Http\WordPressTransport;
use Runctl\Message;
use Runctl\UnavailableException;
use Runctl\Worker;
use Runctl\WordPress\CopyGuard;
use Runctl\WordPress\Handler;
use Runctl\WordPress\HomeWorkspaces;
use Runctl\WordPress\Model\Inference;
use Runctl\WordPress\MovedSiteTransport;
use Runctl\WordPress\Owner;
use Runctl\WordPress\RequestState;
use Runctl\WordPress\Script;
use Runctl\WordPress\Workspaces;

/**
 * The client for the current site. Call it again after switch_to_blog(). The arguments are Client's.
 *
 * @throws UnavailableException If RUNCTL_URL or RUNCTL_API_KEY is not defined, or the site may be a copy of another.
 */
function runctl(float $timeout = Client::TIMEOUT, float $retryFor = Client::RETRY_FOR): Client
{
    foreach (['RUNCTL_URL', 'RUNCTL_API_KEY'] as $constant) {
        if (!defined($constant) || !is_string(constant($constant))) {
            $hint = defined($constant) ? ' Under PHP-FPM, getenv() gives false unless the pool sets the variable.' : '';
            throw new UnavailableException("Define $constant in wp-config.php, as a string.$hint", 'not_configured');
        }
    }
    $transport = new MovedSiteTransport(new WordPressTransport(), HomeWorkspaces::current(), HomeWorkspaces::former());
    $client = new Client(RUNCTL_URL, RUNCTL_API_KEY, $timeout, $retryFor, $transport);
    CopyGuard::check($client);
    HomeWorkspaces::remember();
    return $client->forSite(get_current_blog_id());
}

/**
 * The conversations of this request's owner on the current site: the current user, or whoever `runctl_owner` names.
 *
 * @param string|null $workspace An explicit workspace, as `type:id`. It is noted for the privacy eraser.
 * @param int|null $userId A user in place of that owner, for cron jobs and WP-CLI.
 * @throws ForbiddenException If the request has no owner.
 */
function runctl_chat(?string $workspace = null, ?int $userId = null): Chat
{
    $owner = $userId === null ? Owner::current() : Owner::user($userId);
    if ($owner === null) {
        throw new ForbiddenException('runctl_chat() needs a logged-in user, or a user id.', 'owner_required');
    }
    $chat = $owner->chat($workspace);
    Workspaces::remember($owner->userId(), $workspace);
    return $chat;
}

/**
 * What a page passes to connect() of runctl.js, as JSON. `module` is that script's URL. It makes no call.
 *
 * @return array<string, mixed>
 */
function runctl_script_options(string $sessionId, ?string $workspace = null): array
{
    return Script::options($sessionId, $workspace);
}

/**
 * Sets the handler that answers the site's messages, in place of any earlier one. Call it on every request.
 *
 * @param callable(Message, Worker): mixed $handler Runs as the job's user, or logged out if its owner is no user.
 * @param int $ttlSeconds The longest that $handler may go without calling the Worker. One that hangs is replaced then.
 */
function runctl_on_message(callable $handler, int $ttlSeconds = Client::TTL_SECONDS): void
{
    Handler::register($handler, $ttlSeconds);
}

/**
 * Answers the current site's jobs with its handler, as Client::serve() does, in a process of its own.
 *
 * @return int How many jobs it worked.
 * @throws UnavailableException If the site has no handler.
 */
function runctl_serve(int $maxJobs = 1000, int $maxMemoryMb = 256): int
{
    $handler = Handler::current();
    if ($handler === null) {
        throw new UnavailableException('No handler is registered with runctl_on_message().', 'no_handler');
    }
    $state = new RequestState();
    $answer = static fn (Message $message, Worker $worker) => $state->isolate(fn () => $handler($message, $worker));
    return runctl()->serve($answer, $maxJobs, $maxMemoryMb, $handler->ttlSeconds);
}

/**
 * A step in which runctl makes the model calls that $call sends through WordPress, and streams their text to the page.
 *
 * The handler may be left inside $call, which then runs again, so it must have no other effect. The options are those
 * of Worker::infer(). Outside a job, this only runs $call.
 *
 * @param callable(): mixed $call Returns a value for JSON, or the AI Client's result object.
 * @param array{owner?: int, site?: int}|null $budget
 * @throws Runctl\StepFailed If $call throws or returns a WP_Error. It is a ModelFailed if the provider failed.
 * @throws Runctl\BudgetExceeded
 */
function runctl_infer(
    string $name,
    callable $call,
    bool $show = true,
    bool $reasoning = false,
    bool $wait = false,
    ?array $budget = null,
): mixed {
    $worker = Worker::current();
    if ($worker?->job === null) {
        return $call();
    }
    $inference = new Inference($worker, show: $show, reasoning: $reasoning, wait: $wait, budget: $budget);
    return $inference->run($name, $call);
}
