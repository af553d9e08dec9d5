<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

use Runctl\Chat;
use Runctl\Client;
use Runctl\ConflictException;
use Runctl\Message;
use Runctl\NotFoundException;
use Runctl\RunctlException;
use Runctl\WordPress\Workspaces;

/** Does what a button of the page asks. Each names an exact run, session or grant, as the page showed it. */
final class Actions
{
    public const NONCE = 'runctl_admin';

    /** Returns the outcome as HTML. It ends the request if the nonce is wrong or the target is not the user's. */
    public static function perform(): string
    {
        check_admin_referer(self::NONCE);
        $target = is_string($_POST['target'] ?? null) ? json_decode(wp_unslash($_POST['target']), true) : null;
        if (!self::isTarget($target) || !Access::covers($target['site'], $target['workspace'] ?? null)) {
            wp_die(esc_html__('You are not allowed to manage that.', 'runctl'), 403);
        }
        [$session, $run] = [$target['session'] ?? '', $target['run'] ?? ''];
        try {
            $client = Page::client()->forSite($target['site']);
            return match ($_POST['runctl_action']) {
                'cancel' => self::cancel(self::chat($client, $target), $run, null),
                'end' => self::cancel(self::chat($client, $target), $run, 0),
                'retry' => self::retry(self::chat($client, $target), $session),
                'messages' => self::messages(self::chat($client, $target), $session, $run),
                'release' => self::release($client, $target['lease'] ?? '', $target['fence'] ?? 0),
                default => Html::notice('error', __('There is no such action.', 'runctl')),
            };
        } catch (RunctlException $e) {
            return Html::notice('error', __('That did not work.', 'runctl'), $e->getMessage());
        }
    }

    private static function isTarget(mixed $target): bool
    {
        if (!is_array($target) || !isset($target['site'])) {
            return false;
        }
        foreach ($target as $name => $value) {
            if ($value !== null && !(in_array($name, ['site', 'fence'], true) ? is_int($value) : is_string($value))) {
                return false;
            }
        }
        return true;
    }

    private static function chat(Client $client, array $target): Chat
    {
        $chat = isset($target['owner_type'], $target['owner_key'])
            ? $client->forOwner($target['owner_type'], $target['owner_key'])
            : $client->unowned();
        return Workspaces::enter($chat, $target['workspace'] ?? null);
    }

    private static function cancel(Chat $chat, string $runId, ?int $graceSeconds): string
    {
        $status = $chat->cancel($runId, $graceSeconds)->status;
        $format = $status->isTerminal()
            /* translators: 1: a run's id, 2: its status. */
            ? __('Run %1$s has ended as %2$s.', 'runctl')
            /* translators: 1: a run's id. */
            : __('Run %1$s has been asked to stop. If its worker does not, use End now.', 'runctl');
        return Html::notice('success', sprintf($format, $runId, $status->value));
    }

    private static function retry(Chat $chat, string $sessionId): string
    {
        $count = 0;
        foreach ($chat->failedMessages($sessionId) as $message) {
            try {
                $chat->retry($sessionId, $message->queuedMessageId);
                $count++;
            } catch (NotFoundException) {
                continue; // Its owner came first.
            }
        }
        /* translators: %d: a number of messages. */
        $format = _n('%d message was sent again.', '%d messages were sent again.', $count, 'runctl');
        return Html::notice('success', sprintf($format, $count));
    }

    private static function messages(Chat $chat, string $sessionId, string $runId): string
    {
        $item = static fn (string $state, string $text): string
            => '<dt><strong>' . Html::text($state) . '</strong></dt><dd>' . Html::text($text) . '</dd>';
        $items = [];
        if ($runId !== '' && ($run = $chat->getRun($runId))->messageId !== null && !$run->status->isTerminal()) {
            // A job's message is out of the queue, and its first event has the text.
            $items[] = $item(__('Being answered', 'runctl'), $chat->events($runId, limit: 1)->items[0]->message ?? '');
        }
        foreach ([...$chat->messages($sessionId), ...$chat->failedMessages($sessionId)] as $message) {
            $items[] = $item(self::stateOf($message), $message->message);
        }
        return sprintf(
            '<div class="card runctl-messages"><h2>%s</h2>%s</div>',
            /* translators: %s: a session's id. */
            Html::text(sprintf(__('Messages of %s', 'runctl'), $sessionId)),
            $items === [] ? esc_html__('None is left.', 'runctl') : '<dl>' . implode($items) . '</dl>',
        );
    }

    private static function stateOf(Message $message): string
    {
        return $message->reason === null
            ? __('Waiting', 'runctl')
            /* translators: %s: why a message failed. */
            : sprintf(__('Failed: %s', 'runctl'), $message->error ?: $message->reason);
    }

    private static function release(Client $client, string $name, int $fence): string
    {
        try {
            $client->forceReleaseLease($name, $fence);
        } catch (ConflictException $e) {
            return $e->errorCode === 'lease_lost'
                ? Html::notice('warning', __('That lease has a new holder, so it was left as it is.', 'runctl'))
                : throw $e;
        }
        /* translators: %s: a lease's name. */
        return Html::notice('success', sprintf(__('The lease %s is free.', 'runctl'), $name));
    }
}
