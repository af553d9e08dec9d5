<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use AgentsAPI\AI\WP_Agent_Chat_Run_Control;
use Runctl\Chat;
use Runctl\Event;
use Runctl\ForbiddenException;
use Runctl\InvalidRequestException;
use Runctl\Log;
use Runctl\NotFoundException;
use Runctl\Run;
use Runctl\RunctlException;
use Runctl\WordPress\Marker;
use Runctl\WordPress\Owner;
use Runctl\WordPress\Workspaces;

/** Makes agents-api's status, events, cancel and queue abilities work on runctl's jobs, and leaves it its own runs. */
final class RunAbilities
{
    /** Before other plugins' handlers, which answer for any run id. */
    private const PRIORITY = 5;

    public function register(): void
    {
        $abilities = ['status' => self::status(...), 'events' => self::events(...), 'cancel' => self::cancel(...)];
        foreach ($abilities as $name => $ability) {
            $filter = static fn (mixed $earlier, array $input): mixed => $earlier ?? self::handlerFor($ability, $input);
            add_filter("wp_agent_chat_run_{$name}_handler", $filter, self::PRIORITY, 2);
        }
        $filter = static fn (mixed $earlier, array $input): mixed => $earlier ?? self::queueHandlerFor($input);
        add_filter('wp_agent_chat_message_queue_handler', $filter, self::PRIORITY, 2);
    }

    private static function handlerFor(\Closure $ability, array $input): ?\Closure
    {
        if (!self::hasJobs()) {
            return null;
        }
        $context = self::contextOf($input);
        $proven = is_array($context) ? $context['owner'] : null;
        $runId = (string) ($input['run_id'] ?? '');
        try {
            $chat = self::ownerOf($context)?->chat(self::workspaceOf($input));
            $run = $chat?->getRun($runId);
        } catch (NotFoundException | InvalidRequestException) {
            return null;
        } catch (RunctlException $e) {
            $isItsOwn = $proven !== null && WP_Agent_Chat_Run_Control::get_run($runId, $context['workspace'], $proven);
            return $isItsOwn ? null : static fn (): \WP_Error => self::error($e);
        }
        if ($run === null || $run->sessionId !== ($input['session_id'] ?? null)) {
            return null;
        }
        return static function () use ($ability, $chat, $run, $input): array|\WP_Error {
            try {
                return $ability($run, $chat, $input);
            } catch (RunctlException $e) {
                return self::error($e);
            }
        };
    }

    /** Nothing would answer a message in agents-api's own queue. */
    private static function queueHandlerFor(array $input): ?\Closure
    {
        if (!self::hasJobs()) {
            return null;
        }
        $workspace = self::workspaceOf($input);
        try {
            $owner = self::ownerOf(self::contextOf($input));
            $chat = $owner?->chat($workspace);
            $chat?->getSession((string) ($input['session_id'] ?? ''));
        } catch (ForbiddenException | InvalidRequestException) {
            return null;
        } catch (RunctlException $e) {
            return static fn (): \WP_Error => self::error($e);
        }
        if ($chat === null) {
            return null;
        }
        return static function () use ($chat, $owner, $workspace, $input): array|\WP_Error {
            Workspaces::remember($owner->userId(), $workspace);
            try {
                return self::queue($chat, $input);
            } catch (RunctlException $e) {
                return self::error($e);
            }
        };
    }

    /** On the other layout, runs and queues are in agents-api's own row, where it finds them with no call. */
    private static function hasJobs(): bool
    {
        return defined('RUNCTL_URL') && Marker::hasJobs();
    }

    /** The caller writes the input, so an owner or a principal that it names proves nothing. */
    private static function contextOf(array $input): array|\WP_Error
    {
        unset($input['principal'], $input['session_owner']);
        return WP_Agent_Chat_Run_Control::context_from_input($input);
    }

    private static function ownerOf(array|\WP_Error $context): ?Owner
    {
        $proven = is_array($context) ? $context['owner'] : null;
        return $proven === null ? Owner::current() : new Owner($proven['type'], $proven['key']);
    }

    private static function queue(Chat $chat, array $input): array
    {
        $queued = $chat->submit(
            $input['session_id'],
            (string) ($input['message'] ?? ''),
            $input['agent'] ?? null,
            array_values($input['attachments'] ?? []),
            ($input['client_context'] ?? null) ?: null,
        );
        return [
            // agents-api requires one. The job has none until a worker takes it.
            'run_id' => $queued->runId ?: $queued->queuedMessageId,
            'session_id' => $queued->sessionId,
            'status' => 'queued',
            'queued_message_id' => $queued->queuedMessageId,
            'position' => $queued->position,
        ];
    }

    /** Leaves out the run's error, which is for operators. */
    private static function status(Run $run): array
    {
        return [
            'run_id' => $run->runId,
            'session_id' => $run->sessionId,
            'status' => $run->status->value,
            'started_at' => $run->startedAt->format(DATE_ATOM),
            'updated_at' => $run->updatedAt->format(DATE_ATOM),
            'metadata' => $run->metadata,
            'cancelled' => $run->cancelled,
        ];
    }

    private static function events(Run $run, Chat $chat, array $input): array
    {
        $cursor = (string) ($input['cursor'] ?? '');
        $page = $chat->events($run->runId, $cursor === '' ? null : $cursor, (int) ($input['limit'] ?? 100));
        $events = array_map(static fn (Event $event): array => [
            'id' => $event->id,
            'type' => $event->type,
            'message' => $event->message,
            'created_at' => $event->createdAt->format(DATE_ATOM),
            'metadata' => $event->metadata,
        ], $page->items);
        return ['events' => $events, 'cursor' => $page->cursor, 'has_more' => $page->hasMore] + self::status($run);
    }

    private static function cancel(Run $run, Chat $chat): array
    {
        return self::status($chat->cancel($run->runId));
    }

    private static function workspaceOf(array $input): ?string
    {
        $workspace = $input['workspace'] ?? null;
        return $workspace === null ? null : "{$workspace['workspace_type']}:{$workspace['workspace_id']}";
    }

    private static function error(RunctlException $cause): \WP_Error
    {
        if ($cause instanceof InvalidRequestException) {
            return new \WP_Error('runctl_invalid_request', $cause->getMessage(), ['status' => 400]);
        }
        Log::failure('answer an ability of agents-api', $cause);
        return new \WP_Error('runctl_unavailable', __('Chat is unavailable just now.', 'runctl'), ['status' => 503]);
    }
}
