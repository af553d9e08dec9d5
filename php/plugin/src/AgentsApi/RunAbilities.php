<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use AgentsAPI\AI\WP_Agent_Chat_Run_Control;
use Runctl\Chat;
use Runctl\Event;
use Runctl\InvalidRequestException;
use Runctl\Log;
use Runctl\NotFoundException;
use Runctl\Run;
use Runctl\RunctlException;
use Runctl\WordPress\Marker;
use Runctl\WordPress\Owner;

/** Makes the status, events and cancel abilities of agents-api answer for runctl's runs, and leaves it its own. */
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
    }

    private static function handlerFor(\Closure $ability, array $input): ?\Closure
    {
        // On that layout the runs are in agents-api's own row, where it finds them with no call.
        if (!defined('RUNCTL_URL') || Marker::layout() === 'agents-api') {
            return null;
        }
        // The caller writes the input, so an owner or a principal that it names proves nothing.
        $context = WP_Agent_Chat_Run_Control::context_from_input(
            array_diff_key($input, ['principal' => 0, 'session_owner' => 0]),
        );
        $proven = is_array($context) ? $context['owner'] : null;
        $runId = (string) ($input['run_id'] ?? '');
        try {
            $owner = $proven === null ? Owner::current() : new Owner($proven['type'], $proven['key']);
            $chat = $owner?->chat(self::workspaceOf($input));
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
