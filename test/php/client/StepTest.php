<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Approver;
use Runctl\Client;
use Runctl\DoNotRetry;
use Runctl\ForbiddenException;
use Runctl\RetryAfter;
use Runctl\RunStatus;
use Runctl\StepFailed;
use Runctl\Turn;
use Runctl\Worker;

/**
 * Steps and approvals, as the real server records them. ConversationTest has the rules of replay.
 *
 * @group jobs
 */
final class StepTest extends JobTestCase
{
    /** @var list<mixed> */
    private array $log = [];

    protected function setUp(): void
    {
        parent::setUp();
        $this->chat->submit($this->session, 'one');
    }

    public function testEveryPassSeesTheSameValueUnderAnyName(): void
    {
        $values = [
            'a' => null,
            'a#2' => [1.0, 0.1, -0.0, 1e300, PHP_INT_MAX, false],
            " a/b:%\0\n" => ['password' => "<'\"\\\0\u{2028}é>", '' => [], 7 => 'seven'],
            '..' => str_repeat('x', 500_000),
            str_repeat('é', 200) => '',
        ];
        $handler = function (Worker $worker) use ($values): void {
            foreach ($values as $name => $value) {
                $this->log[] = $worker->step($name, fn () => $worker->job->resumed === null ? $value : 'again');
            }
            $this->log[] = $worker->approve('a', ['input' => $values['a#2'], 'password' => 'p', 'none' => []]);
        };
        $this->pass($handler);
        $this->answerPause(['approved' => true]);
        $this->pass($handler);
        self::assertSame([...array_values($values), ...array_values($values), true], $this->log);
    }

    public function testALostReplyRecordsAndAsksOnce(): void
    {
        $this->pass(function (Worker $worker): void {
            $worker->once('pay', fn () => $this->log[] = 'paid');
            $worker->approve('go', []);
        }, $this->faultyClient('pass,drop,pass,gateway,pass,cut'));
        self::assertSame([['paid'], RunStatus::ApprovalRequired], [$this->log, $this->latestRun()->status]);
    }

    public function testAFailureThatEndedTheAttemptRunsAgainAndOneThatWasHandledDoesNot(): void
    {
        $handler = function (Worker $worker): void {
            try {
                $worker->step('handled', fn () => throw new \Exception($this->log[] = "bad \xFF\0"));
            } catch (StepFailed $e) {
                $worker->step('fallback', fn () => $worker->write('a'));
                $this->log[] = $e->getMessage();
            }
            $worker->step('flaky', fn () => $worker->run->attempt > 1 ? $worker->write('b') : throw new RetryAfter(0));
        };
        self::logOf(fn () => $this->pass($handler));
        $this->pass($handler);
        self::assertSame(["bad \xFF\0", "bad \u{FFFD}\0", "bad \u{FFFD}\0"], $this->log);
        self::assertSame([RunStatus::Completed, 'ab'], [$this->latestRun()->status, $this->written()]);
    }

    /**
     * @testWith [600000]
     *           [9000000]
     */
    public function testAOnceWhoseResultIsTooLargeIsClosedAndNeverRunsAgain(int $bytes): void
    {
        $handler = fn (Worker $worker) => $worker->once('pay', fn () => str_repeat($this->log[] = 'x', $bytes));
        self::logOf(fn () => $this->pass($handler));
        $this->chat->retry($this->session, $this->latestRun()->messageId);
        self::logOf(fn () => $this->pass($handler));
        self::assertStringContainsString('too_large', $this->chat->failedMessages($this->session)[0]->error);
        self::assertSame(['x'], $this->log);
    }

    public function testNoOnceBeginsAfterStopEvenIfTheHandlerSwallowsIt(): void
    {
        $this->pass(function (Worker $worker): void {
            $this->chat->cancel($worker->run->runId, graceSeconds: 300);
            foreach (['once', 'step'] as $kind) {
                try {
                    $worker->$kind('pay', fn () => $this->log[] = 'paid');
                } catch (\Throwable $e) {
                    $this->log[] = $e->getMessage();
                }
            }
        });
        self::assertSame(array_fill(0, 2, 'The run was cancelled.'), $this->log);
        self::assertSame(RunStatus::Cancelled, $this->latestRun()->status);
    }

    public function testOnlyAnOperatorAnswersAnOperatorsApproval(): void
    {
        $handler = fn (Worker $worker) => $this->log[] = $worker->approve('go', ['name' => 'n'], Approver::Operator);
        $this->pass($handler);
        $run = $this->latestRun();
        self::assertSame([['name' => 'n'], Approver::Operator], [$run->pause->request, $run->pause->approver]);

        $page = new Client(getenv('TEST_URL'), $this->chat->browserToken($this->session, allow: ['resume'])->token);
        $resume = fn () => $page->unowned()->resume($run->runId, $run->pause->id, ['approved' => true]);
        self::assertRefused(ForbiddenException::class, 'scope_forbidden', $resume);
        $this->answerPause(['approved' => false]);
        $this->pass($handler);
        self::assertSame([false], $this->log);
    }

    public function testAPlainPauseKeepsItsOwnAnswerAndRepeatsNoText(): void
    {
        $handler = function (Worker $worker): void {
            $worker->step('a', fn () => $worker->write('a'));
            $worker->approve('before', []);
            $worker->resumed ?? $worker->pause(state: ['post' => 7]);
            $worker->write('b');
            $worker->approve('after', []);
            $worker->write(json_encode([$worker->resumed->state, $worker->resumed->answer]));
        };
        $this->pass($handler);
        foreach ([['approved' => true], ['mine' => 1], ['approved' => true]] as $answer) {
            $this->answerPause($answer);
            $this->pass($handler);
        }
        self::assertSame('ab[{"post":7},{"mine":1}]', $this->written());
    }

    public function testAHandlerIsNotLeftInsideALease(): void
    {
        $approve = fn (Worker $w) => $this->client->withLease($this->session, 30, fn () => $w->approve('go', []));
        self::logOf(fn () => $this->pass($approve));
        self::assertStringStartsWith('approve() cannot pause', $this->latestRun()->error);
    }

    public function testAJobThatOnlyAnOperatorMayRetryIsNotRetriedByItself(): void
    {
        self::logOf(fn () => $this->pass(function (Worker $worker): void {
            $worker->retryOnlyByOperator();
            throw new RetryAfter(0);
        }));
        self::assertSame([1, []], [count($this->chat->failedMessages($this->session)), $this->waiting()]);
    }

    public function testHistoryIsTheTurnsBeforeTheMessageInEveryPass(): void
    {
        $reply = fn (Worker $worker) => $worker->write(strtoupper($worker->job->message->message));
        $handler = function (Worker $worker): void {
            $this->log[] = array_map(fn (Turn $turn) => "$turn->message $turn->reply", $worker->history(2));
            throw new DoNotRetry();
        };
        $this->pass(fn (Worker $worker) => [$this->log[] = $worker->history(), $reply($worker)]);
        foreach (['two', 'three'] as $text) {
            $this->chat->submit($this->session, $text);
            $this->pass($reply);
        }
        $failing = $this->chat->submit($this->session, 'four');
        self::logOf(fn () => $this->pass($handler));
        $this->chat->retry($this->session, $failing->queuedMessageId);
        self::logOf(fn () => $this->pass($handler));
        self::assertSame([[], ['two TWO', 'three THREE'], ['two TWO', 'three THREE']], $this->log);
    }

    /** @param array<string, mixed> $answer */
    private function answerPause(array $answer): void
    {
        $run = $this->latestRun();
        $this->chat->resume($run->runId, $run->pause->id, $answer);
    }
}
