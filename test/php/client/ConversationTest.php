<?php

declare(strict_types=1);

namespace Runctl\Tests;

use PHPUnit\Framework\AssertionFailedError;
use PHPUnit\Framework\TestCase;
use Runctl\Approver;
use Runctl\DoNotRetry;
use Runctl\Http\Json;
use Runctl\Message;
use Runctl\ModelFailed;
use Runctl\RunStatus;
use Runctl\Testing\Conversation;
use Runctl\Turn;
use Runctl\Worker;

/**
 * The rules of replay, with no server. StepTest and InferTest have what needs one.
 *
 * @group curl-only
 */
final class ConversationTest extends TestCase
{
    private const URL = 'https://model.invalid/v1/chat/completions';

    /** @var list<mixed> */
    private array $log = [];

    public function testShowsNothingTwiceAndRunsNoStepTwice(): void
    {
        $conversation = self::with(function (Worker $worker): void {
            $this->log[] = 'pass';
            $worker->write('a');
            $worker->emit('note', 'n');
            $worker->step('outer', function () use ($worker): void {
                $worker->write('b');
                $worker->step('inner', fn () => $worker->emit('delta', 'c'));
                self::infer($worker);
            });
            $worker->write('e');
            self::infer($worker);
            $worker->write("g\xC3");
            $worker->approve('go', []);
            $worker->write("\xBC");
            self::infer($worker, wait: true);
            $worker->once('go', fn () => $this->log[] = 'once');
            $worker->write('i');
        })->modelReplies('d', 'f', 'h')->crashAfter('go')->send('hi');
        self::assertSame(['abcdefg', RunStatus::ApprovalRequired], [$conversation->reply(), $conversation->status()]);
        self::assertCount(1, array_keys(array_column($conversation->events(), 'type'), 'note'));

        $conversation->approve();
        self::assertSame(['abcdefgühi', 2], [$conversation->reply(), $conversation->attempt()]);
        self::assertSame(['pass', 'pass', 'pass', 'once', 'pass'], $this->log);
    }

    public function testAReplayableStepIsLeftAndThenRecordedWithAllItsText(): void
    {
        $conversation = self::with(function (Worker $worker): void {
            $worker->write('a');
            $this->log[] = $worker->replayableStep('answer', function () use ($worker): string {
                $this->log[] = 'closure';
                $worker->write('b');
                $first = self::infer($worker);
                $worker->write('d');
                return $first . self::infer($worker);
            });
            $worker->write('f');
            $worker->approve('go', []);
            $worker->step('last', fn () => $worker->write('g'));
        })->modelReplies('c', 'e')->crashInside('last')->send('hi');
        self::assertSame('abcdef', $conversation->reply());
        self::assertSame(['abcdefg', 2], [$conversation->approve()->reply(), $conversation->attempt()]);
        self::assertSame(['closure', 'closure', 'closure', 'ce', 'ce', 'ce'], $this->log);
        self::assertSame(['answer/ask', 'answer/ask#2'], array_column($conversation->modelRequests(), 'step'));
    }

    public function testAFailureInAReplayableStepIsMetAgainAndUnmutesNothing(): void
    {
        $conversation = self::with(function (Worker $worker): void {
            try {
                $worker->replayableStep('answer', fn () => self::infer($worker));
            } catch (ModelFailed $e) {
                $worker->write("{$e->getMessage()} ");
            }
            self::infer($worker);
        })->modelFails('down')->modelReplies('fallback')->send('hi');
        self::assertSame(['down fallback', 1], [$conversation->reply(), $conversation->attempt()]);
    }

    public function testEveryPassSeesTheSameValueAndKey(): void
    {
        self::with(function (Worker $worker): void {
            $this->log[] = $worker->step('a', fn (string $key) => [(object) ['n' => 1.0], $this->log[] = $key]);
        })->crashInside('a')->crashAfter('a')->send('hi');
        self::assertMatchesRegularExpression('/^step_\w{32}$/', $key = $this->log[0]);
        self::assertSame([$key, $key, [['n' => 1.0], $key]], $this->log);
    }

    public function testNoTwoStepsShareAName(): void
    {
        $long = str_repeat('é', 200);
        $names = ['a', 'a', 'a#2', 'a/b', 'a%2Fb', 'approval:a', ' a', "a\n", '7', "{$long}1", "{$long}2"];
        self::with(function (Worker $worker) use ($names): void {
            $this->log = array_map(fn (int $n) => $worker->step($names[$n], fn () => $n), array_keys($names));
            $this->log[] = $worker->approve('a', []);
        })->send('hi')->approve();
        self::assertSame([...array_keys($names), true], $this->log);
    }

    public function testAOnceThatWasCutShortHasAnUnknownOutcomeForGood(): void
    {
        $conversation = self::with(fn (Worker $worker) => $worker->once('pay', fn () => $this->log[] = 'paid'));
        $conversation->crashInside('pay')->send('hi');
        self::assertSame([RunStatus::Failed, 2], [$conversation->status(), $conversation->attempt()]);
        self::assertStringContainsString('outcome is unknown', $conversation->retry()->error());
        self::assertSame(['paid'], $this->log);
    }

    public static function failures(): array
    {
        $fail = static fn () => intdiv(1, 0);
        return [
            'a step' => [3, fn (Worker $w) => $w->step('a', $fail)],
            'a step in a step' => [3, fn (Worker $w) => $w->step('a', fn () => $w->step('b', $fail))],
            'a once' => [1, fn (Worker $w) => $w->once('a', $fail)],
            'a once in a step' => [1, fn (Worker $w) => $w->step('a', fn () => $w->once('b', $fail))],
            'DoNotRetry in a step' => [1, fn (Worker $w) => $w->step('a', fn () => throw new DoNotRetry())],
            'a result that is no JSON' => [1, fn (Worker $w) => $w->step('a', fn () => NAN)],
            'a body that is no JSON' => [1, fn (Worker $w) => $w->infer('a', self::URL, [], '{},"show":false')],
            'a step that the handler went on from' => [1, function (Worker $w) use ($fail): void {
                try {
                    $w->step('a', $fail);
                } finally {
                    $w->step('b', fn () => null);
                }
            }],
        ];
    }

    /** @dataProvider failures */
    public function testAFailureIsRetriedOnlyIfThatCouldHelp(int $attempts, callable $handler): void
    {
        $conversation = self::with($handler)->send('hi');
        self::assertSame([RunStatus::Failed, $attempts], [$conversation->status(), $conversation->attempt()]);
    }

    public function testAModelsFailureAndABudgetEndTheJobAsTheyShould(): void
    {
        $conversation = self::with(self::infer(...))->modelFails()->modelFails('bad key', retryable: false);
        self::assertSame(['bad key', 2], [$conversation->send('hi')->error(), $conversation->attempt()]);
        self::assertSame(RunStatus::BudgetExceeded, $conversation->exceedBudget()->retry()->status());
    }

    public function testNoCatchSeesAHandlerLeftAndFinallyShowsAndRunsNothing(): void
    {
        $conversation = self::with(function (Worker $worker): void {
            try {
                self::infer($worker);
                $worker->approve('go', []);
            } catch (\Throwable $e) {
                $this->log[] = $e;
            } finally {
                $this->log[] = 'finally';
                $worker->write('!');
                $worker->once('tidy', fn () => $this->log[] = 'tidied');
            }
        })->modelReplies('a')->send('hi')->approve();
        self::assertSame(['a!', 1], [$conversation->reply(), $conversation->attempt()]);
        self::assertSame(['finally', 'finally', 'finally', 'tidied'], $this->log);
    }

    public function testAHandlerThatKeepsItsOwnFiberIsStillLeft(): void
    {
        self::with(function (Worker $worker): void {
            $own = \Fiber::getCurrent();
            try {
                $worker->approve('go', [$own::class => true]);
            } finally {
                $this->log[] = Worker::current() === $worker;
            }
        })->send('hi');
        self::assertSame([[true], null], [$this->log, Worker::current()]);
    }

    public static function placesThatCannotBeLeft(): array
    {
        return [
            'a step' => [fn (Worker $worker, \Closure $call) => $worker->step('a', $call)],
            'another Fiber' => [fn (Worker $worker, \Closure $call) => (new \Fiber($call))->start()],
            'a destructor' => [function (Worker $worker, \Closure $call): void {
                new class ($call) {
                    public function __construct(private readonly \Closure $call)
                    {
                    }

                    public function __destruct()
                    {
                        ($this->call)();
                    }
                };
            }],
        ];
    }

    /** @dataProvider placesThatCannotBeLeft */
    public function testWhereAHandlerCannotBeLeftInferWaitsAndApproveThrows(callable $inPlace): void
    {
        $conversation = self::with(fn (Worker $worker) => $inPlace($worker, function () use ($worker): void {
            $this->log[] = self::infer($worker);
            $worker->approve('go', []);
        }), maxAttempts: 1)->modelReplies('a')->send('hi');
        self::assertSame([['a'], true], [$this->log, $conversation->modelRequests()[0]['wait']]);
        self::assertStringStartsWith('approve() cannot pause', $conversation->error());
    }

    /**
     * @testWith [{"approved": true}, true]
     *           [{"approved": "true"}, false]
     *           [{}, false]
     */
    public function testOnlyTrueApproves(array $answer, bool $approved): void
    {
        $conversation = self::with(fn (Worker $w) => $this->log[] = $w->approve('go', ['n' => 1], Approver::Operator));
        $pause = $conversation->send('hi')->pause();
        $conversation->resume($answer);
        self::assertSame([['n' => 1], Approver::Operator], [$pause->request, $pause->approver]);
        self::assertSame([$approved], $this->log);
    }

    public function testAnAnswerCountsOnlyForWhatWasAsked(): void
    {
        $requests = [['a' => 1, 'b' => 2], ['b' => 2, 'a' => 1], ['a' => '1', 'b' => 2]];
        $conversation = self::with(function (Worker $worker) use (&$requests): void {
            $this->log[] = $worker->approve('go', array_shift($requests));
            self::infer($worker);
        })->modelReplies('a')->send('hi')->approve();
        self::assertSame([[true], 1], [$this->log, $conversation->attempt()]);
        self::assertStringContainsString('something other than what was answered', $conversation->error());
    }

    public function testAPlainPauseKeepsItsOwnAnswerAndRepeatsNoText(): void
    {
        $conversation = self::with(function (Worker $worker): void {
            $worker->step('a', fn () => $worker->write('a'));
            $worker->approve('before', []);
            $worker->resumed ?? $worker->pause(state: ['kept']);
            $worker->approve('after', []);
            self::infer($worker);
            $worker->write(json_encode([$worker->resumed->state, $worker->resumed->answer]));
        })->modelReplies('b')->send('hi')->approve()->resume(['mine' => 1])->approve();
        self::assertSame('ab[["kept"],{"mine":1}]', $conversation->reply());
    }

    /**
     * @testWith ["A ? B", "A s ? B", "AsB", 1]
     *           ["A s ? B", "A ? B", "AsB", 1]
     *           ["A ? B", "A ? s B", "AsB", 1]
     *           ["A ? B", "A B", "AB", 2]
     *           ["A ? B", "A B s C", "ABsC", 2]
     *           ["A ? B", "A B i C", "ABiC", 2]
     *           ["? B", "s B", "sB", 1]
     *           ["s ? B", "i s ? B", "isB", 2]
     *           ["A i ? B", "A j i ? B", "AjiB", 2]
     */
    public function testAChangedHandlerEndsAndLosesNothing(string $old, string $new, string $reply, int $attempt): void
    {
        $conversation = $this->changing($old, $new, oldPasses: 1 + substr_count($old, 'i'));
        self::assertSame(RunStatus::Completed, $conversation->status());
        self::assertSame([$reply, $attempt], [$conversation->reply(), $conversation->attempt()]);
    }

    public function testNoStepThatIsAddedOrRemovedAtAnyPassLosesOutput(): void
    {
        $words = explode(' ', 'A s B i C ? D t E j F');
        foreach (array_keys(preg_grep('/[A-Z]/', $words, PREG_GREP_INVERT)) as $step) {
            $both = [implode(' ', $words), implode(' ', array_diff_key($words, [$step => null]))];
            foreach ([$both, array_reverse($both)] as [$old, $new]) {
                foreach ([[1, null], [2, null], [3, null], [2, 'i'], [3, 't'], [4, 'j']] as [$oldPasses, $crash]) {
                    $conversation = $this->changing($old, $new, $oldPasses, $crash);
                    // The old handler may have ended the job by itself.
                    $due = array_diff(explode(' ', end($this->log)), ['?']);
                    $shown = str_split($conversation->reply());
                    self::assertSame(
                        [RunStatus::Completed, [], false],
                        [$conversation->status(), array_diff($due, $shown), in_array('!', $shown, true)],
                        "$old, and after $oldPasses passes and a crash at '$crash' $new",
                    );
                }
            }
        }
    }

    public function testAHandlerThatIsLeftKeepsNoOutputBuffer(): void
    {
        $level = ob_get_level();
        self::with(fn (Worker $worker) => [ob_start(), $worker->approve('go', [])])->send('hi');
        self::assertSame($level, ob_get_level());
    }

    public function testHistoryHasTheEarlierTurns(): void
    {
        $conversation = self::with(function (Worker $worker): void {
            $this->log = array_map(fn (Turn $turn) => $turn->message . $turn->reply, $worker->history(2));
            self::infer($worker);
        })->modelReplies('1', '2', '3', '4');
        array_map($conversation->send(...), ['a', 'b', 'c', 'd']);
        self::assertSame(['b2', 'c3'], $this->log);
    }

    /**
     * @testWith ["/v1/responses"]
     *           ["/v1/messages"]
     *           ["/v1beta/models/m:generateContent?key=k"]
     */
    public function testScriptedTextFitsEachFormat(string $path): void
    {
        $conversation = self::with(fn (Worker $worker) => $worker->infer('a', "https://model.invalid$path", [], []));
        self::assertSame('a', $conversation->modelReplies('a')->send('hi')->reply());
    }

    public function testAFailedAssertionPassesThroughAnyCatch(): void
    {
        $conversation = self::with(function (Worker $worker): void {
            try {
                $worker->step('a', fn () => self::fail('mine'));
            } catch (\Throwable) {
                $worker->write('swallowed');
            }
        });
        $this->expectExceptionObject(new AssertionFailedError('mine'));
        $conversation->send('hi');
    }

    public function testAModelCallThatIsNotScriptedFailsTheTest(): void
    {
        $this->expectExceptionMessage('modelReplies() has no reply left');
        self::with(self::infer(...))->send('hi');
    }

    public function testJsonIsCutIntoMembersWithNothingAltered(): void
    {
        $members = ['a"' => '{"b":[1,{}],"c":"},\\\\"}', 'n' => '12345678901234567890', 's' => '"\\",:["'];
        $json = vsprintf(' {"a\\"": %s ,"n":%s,"s":%s} ', $members);
        self::assertSame($members, Json::members($json));
        self::assertSame([[], ['{}', '[]']], [Json::members('[ ]'), Json::members('[{},[]]')]);
    }

    /**
     * Answers a message with a handler that is changed after some passes, and that swallows every exception.
     *
     * A capital is text, `s` and `t` are steps, `i` and `j` are model calls, and `?` is an approval. The steps and the
     * calls write their own letter. The log gets the program of each pass.
     */
    private function changing(string $old, string $new, int $oldPasses, ?string $crashAfter = null): Conversation
    {
        $this->log = [];
        $conversation = self::with(function (Worker $worker) use ($old, $new, $oldPasses): void {
            $this->log[] = count($this->log) < $oldPasses ? $old : $new;
            foreach (explode(' ', end($this->log)) as $word) {
                try {
                    match ($word) {
                        's', 't' => $worker->step($word, fn () => $worker->write($word)),
                        'i', 'j' => $worker->infer($word, self::URL, [], []),
                        '?' => $worker->approve('go', []),
                        default => $worker->write($word),
                    };
                } catch (\Throwable) {
                    $worker->write('!');
                }
            }
        });
        $crashAfter === null || $conversation->crashAfter($crashAfter);
        $conversation->modelReplies(...array_fill(0, 2, fn (array $request) => $request['step']))->send('hi');
        return $conversation->pause() === null ? $conversation : $conversation->approve();
    }

    private static function with(callable $handler, int $maxAttempts = 3): Conversation
    {
        return new Conversation(fn (Message $message, Worker $worker) => $handler($worker), maxAttempts: $maxAttempts);
    }

    private static function infer(Worker $worker, bool $wait = false): string
    {
        return $worker->infer('ask', self::URL, [], ['model' => 'm'], wait: $wait)['choices'][0]['message']['content'];
    }
}
