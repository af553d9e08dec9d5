<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Approver;
use Runctl\RunStatus;
use Runctl\Worker;

/**
 * The model says "streamed" if it was asked for a stream, which only runctl does, and otherwise "whole".
 *
 * @group rows
 */
final class ModelCallsTest extends BridgeTestCase
{
    public function testOnlyATurnsOwnCallsGoThroughRunctl(): void
    {
        $others = [];
        $aside = static function () use (&$others): array {
            return $others[] = self::ask('hello');
        };
        $consult = static function () use ($aside): void {
            $peer = new Loop(['tools' => ['hidden']], $aside);
            $peer->tools['hidden'] = static fn () => null;
            $peer->run('a question of the runtime\'s own');
        };
        $loop = new Loop(fn () => self::ask('hello') + ['tools' => ['draw', 'consult']], fn () => self::ask('hello'));
        $loop->tools = ['draw' => $aside, 'consult' => $consult];
        $loop->summarize = $consult;
        $run = $this->answer(new DataMachineRuntime($loop, makeTitle: $aside));

        self::assertSame([
            'delta streamed',
            'tool_call {"id":"draw","name":"draw","input":[]}',
            'tool_result {"id":"draw","result":{"success":true}}',
            'tool_call {"id":"consult","name":"consult","input":[]}',
            'tool_result {"id":"consult","result":{"success":true}}',
            'delta streamed',
        ], $this->output($run));
        self::assertSame(array_fill(0, 5, 'whole'), array_column($others, 'text'));
        self::assertSame([20, 4], [$run->usage->inputTokens, $run->usage->outputTokens]);
    }

    public function testPhpCallsAnOriginThatRunctlMayNot(): void
    {
        FallbackRuntime::$loop = new Loop(fn () => self::ask('hello', 'TEST_OTHER_MODEL_URL'));
        self::assertSame(['delta whole'], $this->output($this->answer(self::FALLBACK)));
    }

    public function testASiteCanKeepItsCallsInPhp(): void
    {
        FallbackRuntime::$loop = new Loop(fn () => self::ask('hello'));
        add_filter('runctl_stream_turns', '__return_false');
        $run = $this->answer(self::FALLBACK);
        remove_all_filters('runctl_stream_turns');
        self::assertSame(['delta whole'], $this->output($run));
    }

    public function testAReplyThatPhpGotIsShownAfterATurnThatStreamed(): void
    {
        FallbackRuntime::$loop = $loop = new Loop(
            fn () => self::ask('hello') + ['tools' => ['look']],
            fn () => self::ask('hello', 'TEST_OTHER_MODEL_URL'),
        );
        $loop->tools['look'] = static fn () => null;
        $texts = preg_grep('/^delta/', $this->output($this->answer(self::FALLBACK)));
        self::assertSame(['delta streamed', 'delta whole'], array_values($texts));
    }

    public function testAnAbilityAfterAModelCallIsAToolIfThereIsNoLoop(): void
    {
        $this->answer(static function (): never {
            self::ask('hello');
            do_action('wp_before_execute_ability', 'shop/pay', []);
            throw new \RuntimeException('The model is down.');
        });
        self::assertSame(Approver::Operator, $this->chat->failedMessages($this->session)[0]->retryBy);
    }

    public function testTheRuntimeDoesNotRetryACallThatRunctlMade(): void
    {
        FallbackRuntime::$loop = $loop = new Loop(fn () => self::ask('refuse'));
        $run = $this->answer(self::FALLBACK);
        self::assertStringContainsString('no such model', $run->error);
        self::assertSame([1, 1], [$loop->modelCalls, $this->chat->getSession($this->session)->failed]);
    }

    public function testStopEndsTheCallAndOnlyTheQuestionIsStored(): void
    {
        FallbackRuntime::$loop = $loop = new Loop(function () use (&$stopper): array {
            $arguments = json_encode([$this->user->ID, 'team:a:b', $this->session]);
            $stopper = proc_open([PHP_BINARY, __DIR__ . '/site/call.php', 'stop_at_first_text', $arguments], [
                1 => ['file', '/dev/null', 'w'],
            ], $pipes);
            return self::ask('hang');
        });
        $run = $this->answer(self::FALLBACK);
        self::assertSame([0, RunStatus::Cancelled, 1], [proc_close($stopper), $run->status, $loop->modelCalls]);
        self::assertSame([['role' => 'user', 'content' => 'hello']], $loop->transcript);
    }

    public function testAStoppedAnswerIsNotStoredIfPhpMadeTheCall(): void
    {
        FallbackRuntime::$loop = $loop = new Loop(function (): array {
            $reply = self::ask('hello', 'TEST_OTHER_MODEL_URL');
            $this->chat->cancel(Worker::current()->run->runId);
            usleep(500_000); // As long as the shortest real call. A checkpoint that comes sooner asks nothing.
            return $reply;
        });
        $run = $this->answer(self::FALLBACK);
        self::assertSame([RunStatus::Cancelled, 1, 1], [$run->status, $loop->modelCalls, count($loop->transcript)]);
    }

    /** Calls a model as the AI Client does. */
    private static function ask(string $prompt, string $model = 'TEST_MODEL_URL'): array
    {
        $body = json_encode(['model' => 'test', 'messages' => [['role' => 'user', 'content' => $prompt]]]);
        $reply = wp_remote_post(getenv($model), ['body' => $body, 'headers' => ['Content-Type' => 'application/json']]);
        return ['text' => json_decode($reply['body'], true)['choices'][0]['message']['content']];
    }
}
