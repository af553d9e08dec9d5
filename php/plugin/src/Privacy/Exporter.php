<?php

declare(strict_types=1);

namespace Runctl\WordPress\Privacy;

use Runctl\Chat;
use Runctl\ForbiddenException;
use Runctl\InvalidRequestException;
use Runctl\Log;
use Runctl\WordPress\Advice;
use Runctl\WordPress\Marker;

/** Exports a user's messages and the replies to them, for Tools > Export Personal Data. */
final class Exporter
{
    public function register(): void
    {
        add_filter('wp_privacy_personal_data_exporters', fn (array $exporters): array => $exporters + [
            'runctl' => ['exporter_friendly_name' => __('Chat messages', 'runctl'), 'callback' => $this->export(...)],
        ]);
    }

    /** WordPress calls this until it is done. A WP_Error leaves the request open, to be tried again. */
    private function export(string $email, int $page = 1): array|\WP_Error
    {
        $user = get_user_by('email', $email);
        if ($user === false) {
            return ['data' => [], 'done' => true];
        }
        $items = [];
        $step = static function (Scope $scope) use (&$items): array {
            return self::exportPage($scope, $items);
        };
        try {
            $isDone = Progress::advance('exporting', $user->ID, $page, $step);
        } catch (\RuntimeException $e) {
            Log::failure("export the chat messages of user $user->ID", $e);
            return new \WP_Error('runctl_export_failed', Advice::for($e));
        }
        return ['data' => $items, 'done' => $isDone];
    }

    /** @return list<Scope> */
    private static function exportPage(Scope $scope, array &$items): array
    {
        if ($scope->isAnotherNameOfASite()) {
            return [];
        }
        try {
            return $scope->visitPage(static function (Chat $chat, string $sessionId) use (&$items): void {
                array_push($items, ...self::itemsOf($chat, $sessionId));
            }, 'export');
        } catch (InvalidRequestException $e) {
            if ($e->errorCode !== 'invalid_site') {
                throw $e;
            }
            Log::failure("export user $scope->userId on site $scope->site", $e);
            return [];
        }
    }

    /** @return list<array> Oldest first. */
    private static function itemsOf(Chat $chat, string $sessionId): array
    {
        $hasJobs = Marker::hasJobs();
        try {
            $turns = $hasJobs ? $chat->lastTurns($sessionId, PHP_INT_MAX) : [];
            $unanswered = [...$hasJobs ? $chat->failedMessages($sessionId) : [], ...$chat->messages($sessionId)];
        } catch (ForbiddenException) {
            $note = __('This conversation was deleted. What remains of it cannot be read, and will expire.', 'runctl');
            return [self::item($sessionId, $sessionId, [__('Note', 'runctl') => $note])];
        }
        $items = [];
        foreach ($turns as $turn) {
            $items[$turn->messageId] = self::item($turn->messageId, $sessionId, [
                __('Date', 'runctl') => $turn->startedAt->format(DATE_ATOM),
                __('Message', 'runctl') => $turn->message,
                __('Reply', 'runctl') => $turn->reply,
            ]);
        }
        foreach ($unanswered as $message) {
            $items[$message->queuedMessageId] ??= self::item($message->queuedMessageId, $sessionId, [
                __('Date', 'runctl') => $message->createdAt->format(DATE_ATOM),
                __('Message', 'runctl') => $message->message,
            ]);
        }
        return array_values($items);
    }

    /** @param array<string, string> $fields Text, by label. WordPress's report would read it as HTML. */
    private static function item(string $id, string $sessionId, array $fields): array
    {
        $data = [];
        foreach ([__('Session', 'runctl') => $sessionId] + $fields as $name => $text) {
            $data[] = ['name' => $name, 'value' => htmlspecialchars($text, ENT_NOQUOTES | ENT_SUBSTITUTE)];
        }
        return [
            'group_id' => 'runctl',
            'group_label' => __('Chat messages', 'runctl'),
            'item_id' => "runctl-$id",
            'data' => $data,
        ];
    }
}
