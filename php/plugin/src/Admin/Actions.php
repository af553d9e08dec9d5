<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

use Runctl\Approver;
use Runctl\Chat;
use Runctl\Client;
use Runctl\ConflictException;
use Runctl\Message;
use Runctl\NotFoundException;
use Runctl\Run;
use Runctl\RunctlException;
use Runctl\RunStatus;
use Runctl\WordPress\Advice;
use Runctl\WordPress\Workspaces;

/** Does what a button of the page asks. Each names an exact run, pause, session or grant, as the page showed it. */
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
        $session = $target['session'] ?? '';
        $run = $target['run'] ?? '';
        $pause = $target['pause'] ?? '';
        try {
            $client = Page::client()->forSite($target['site']);
            return match ($_POST['runctl_action']) {
                'approve' => self::answer(self::chat($client, $target), $run, $pause, isApproved: true),
                'refuse' => self::answer(self::chat($client, $target), $run, $pause, isApproved: false),
                'cancel' => self::cancel(self::chat($client, $target), $run, graceSeconds: null),
                'end' => self::cancel(self::chat($client, $target), $run, graceSeconds: 0),
                'retry' => self::retryIfSafe(self::chat($client, $target), $session, $target),
                'retry_anyway' => self::retry(self::chat($client, $target), $session),
                'discard' => self::discard(self::chat($client, $target), $session),
                'messages' => self::messages(self::chat($client, $target), $session, $run),
                'release' => self::release($client, $target['lease'] ?? '', $target['fence'] ?? 0),
                default => Html::notice('error', __('There is no such action.', 'runctl')),
            };
        } catch (RunctlException $e) {
            return Html::notice('error', __('That did not work.', 'runctl'), Advice::for($e));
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

    private static function answer(Chat $chat, string $runId, string $pauseId, bool $isApproved): string
    {
        try {
            $chat->resume($runId, $pauseId, ['approved' => $isApproved]);
        } catch (ConflictException) {
            return Html::notice('warning', __('That request was already answered, or its chat was stopped.', 'runctl'));
        }
        return Html::notice(
            'success',
            $isApproved ? __('The request is approved.', 'runctl') : __('The request is refused.', 'runctl'),
        );
    }

    private static function cancel(Chat $chat, string $runId, ?int $graceSeconds): string
    {
        $run = $chat->getRun($runId);
        if ($run->status->isTerminal()) {
            return self::stopRetry($chat, $run, $graceSeconds);
        }
        $run = $chat->cancel($runId, $graceSeconds);
        $format = match ($run->status) {
            /* translators: %s: a run's id. */
            RunStatus::Cancelled => __('Run %s has ended as cancelled.', 'runctl'),
            /* translators: %s: a run's id. */
            RunStatus::Cancelling => __('Run %s has been asked to stop. If it does not, use End now.', 'runctl'),
            default => null,
        };
        return $format === null
            ? self::stopRetry($chat, $run, $graceSeconds)
            : Html::notice('success', sprintf($format, $runId));
    }

    /** $ended is over, but its message may be waiting for another attempt, or be in one. */
    private static function stopRetry(Chat $chat, Run $ended, ?int $graceSeconds): string
    {
        if ($ended->messageId !== null) {
            if (self::withdraw($chat, $ended->sessionId, $ended->messageId)) {
                return Html::notice('success', __('The message will not be tried again.', 'runctl'));
            }
            foreach ($chat->getSession($ended->sessionId)->activeRunIds as $runId) {
                if ($chat->getRun($runId)->messageId === $ended->messageId) {
                    return self::cancel($chat, $runId, $graceSeconds);
                }
            }
        }
        return Html::notice('warning', __('Nothing was stopped, since that had already ended.', 'runctl'));
    }

    /** Returns false if a worker or the message's owner came first. */
    private static function withdraw(Chat $chat, string $sessionId, string $messageId): bool
    {
        try {
            $chat->withdraw($sessionId, $messageId);
            return true;
        } catch (NotFoundException) {
            return false;
        }
    }

    private static function discard(Chat $chat, string $sessionId): string
    {
        $count = 0;
        foreach ($chat->failedMessages($sessionId) as $message) {
            $count += (int) self::withdraw($chat, $sessionId, $message->queuedMessageId);
        }
        /* translators: %d: a number of messages. */
        $format = _n('%d failed message was discarded.', '%d failed messages were discarded.', $count, 'runctl');
        return Html::notice('success', sprintf($format, $count));
    }

    /** Asks first if a retry could repeat an effect. */
    private static function retryIfSafe(Chat $chat, string $sessionId, array $target): string
    {
        if (!in_array(Approver::Operator, array_column($chat->failedMessages($sessionId), 'retryBy'), true)) {
            return self::retry($chat, $sessionId);
        }
        return Html::notice('warning', __('A tool ran before that message failed, and may run again.', 'runctl'))
            . Html::actions(['retry_anyway' => __('Retry anyway', 'runctl')], $target);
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
        $run = $runId === '' ? null : $chat->getRun($runId);
        if ($run?->messageId !== null && !$run->status->isTerminal()) {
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
        if ($message->reason === null) {
            return __('Waiting', 'runctl');
        }
        $format = $message->retryBy === Approver::Operator
            /* translators: %s: why a message failed. */
            ? __('Failed after a tool ran, which Retry may run again: %s', 'runctl')
            /* translators: %s: why a message failed. */
            : __('Failed: %s', 'runctl');
        return sprintf($format, $message->error ?: $message->reason);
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
