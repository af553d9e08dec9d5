<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Message;
use Runctl\Worker;

final class ExporterTest extends SiteTestCase
{
    /** @group rows */
    public function testExportsTheUsersMessagesAndRepliesAsText(): void
    {
        $other = self::newUser();
        $chats = [runctl_chat(), runctl_chat('team:1'), runctl_chat(userId: $other->ID)];
        $sessions = [self::newSession($this->user), self::newSession($this->user, 'team:1'), self::newSession($other)];
        foreach (['<b>one</b>', 'two', 'another user\'s'] as $i => $text) {
            $chats[$i]->submit($sessions[$i], $text);
            runctl()->answer(static fn (Message $message, Worker $worker) => $worker->write("re: $message->message"));
        }
        $chats[1]->submit($sessions[1], 'waiting');
        $exported = $this->export();
        $chats[1]->eraseSession($sessions[1]);

        self::assertSame([
            ['Session' => $sessions[0], 'Message' => '&lt;b&gt;one&lt;/b&gt;', 'Reply' => 're: &lt;b&gt;one&lt;/b&gt;'],
            ['Session' => $sessions[1], 'Message' => 'two', 'Reply' => 're: two'],
            ['Session' => $sessions[1], 'Message' => 'waiting'],
        ], $exported);
    }

    public function testExportsAQueueWhereThereAreNoTurns(): void
    {
        runctl_chat()->send($session = self::newSession($this->user), 'hello');
        self::assertSame([['Session' => $session, 'Message' => 'hello']], $this->export());
    }

    /** @group rows */
    public function testADeletedConversationDoesNotFailTheExport(): void
    {
        runctl_chat()->startRun($session = self::newSession($this->user));
        self::deleteSession($session);
        self::assertStringContainsString('was deleted', $this->export()[0]['Note']);
    }

    /** Calls the exporter as WordPress does, and returns each item's fields but its date. */
    private function export(): array
    {
        $export = apply_filters('wp_privacy_personal_data_exporters', [])['runctl']['callback'];
        $items = [];
        $page = 1;
        do {
            $result = $export($this->user->user_email, $page++);
            self::assertIsArray($result, print_r($result, true));
            foreach ($result['data'] as $item) {
                $items[] = array_diff_key(array_column($item['data'], 'value', 'name'), ['Date' => 0]);
            }
        } while (!$result['done']);
        return $items;
    }
}
