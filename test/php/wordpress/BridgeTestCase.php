<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Chat;
use Runctl\Event;
use Runctl\Run;
use Runctl\WordPress\Handler;

/** Has a session in a workspace, whose messages a runtime of agents-api answers. */
abstract class BridgeTestCase extends SiteTestCase
{
    protected const FALLBACK = ['AgentsAPI\AI\Channels\WP_Agent_Default_Chat_Handler', 'answer'];

    protected Chat $chat;
    protected string $session;

    protected function setUp(): void
    {
        parent::setUp();
        $this->chat = runctl_chat('team:a:b');
        $this->session = self::newSession($this->user, 'team:a:b');
    }

    protected function tearDown(): void
    {
        $this->chat->eraseSession($this->session);
        remove_all_filters('wp_agent_chat_stream_handler');
        remove_all_filters('wp_agent_chat_handler');
    }

    protected function answer(
        ?callable $runtime,
        string $agent = 'poet',
        ?array $context = null,
        ?array $attachments = null,
    ): Run {
        add_filter('wp_agent_chat_stream_handler', static fn () => $runtime);
        $this->chat->submit($this->session, 'hello', $agent, $attachments, $context);
        self::logOf(fn () => self::assertTrue(runctl()->answer(Handler::current())));
        return $this->chat->getRun($this->chat->getSession($this->session)->latestRunId);
    }

    /** @return list<string> The events between the first and the last. */
    protected function output(Run $run): array
    {
        $describe = static fn (Event $e): string => "$e->type " . ($e->message ?: json_encode($e->metadata));
        return array_map($describe, array_slice($this->chat->events($run->runId)->items, 1, -1));
    }
}
