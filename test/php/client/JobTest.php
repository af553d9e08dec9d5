<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Client;
use Runctl\ConflictException;
use Runctl\DoNotRetry;
use Runctl\ForbiddenException;
use Runctl\InvalidRequestException;
use Runctl\Message;
use Runctl\RetryAfter;
use Runctl\RunStatus;
use Runctl\UnauthenticatedException;
use Runctl\Worker;

/** @group jobs */
final class JobTest extends JobTestCase
{
    use Programs;

    public function testAnswersOneMessageAsItsOwnerInItsWorkspace(): void
    {
        $this->chat = $this->chat->inWorkspace('site', 'https://a.test:81');
        $this->session = $this->chat->createSession();
        $queued = $this->chat->submit($this->session, 'one', agent: 'poet');
        $this->chat->submit($this->session, 'two');
        $answered = $this->client->answer(function (Message $message, Worker $worker): void {
            $worker->write("$message->agent $message->message ");
            $worker->write("{$worker->job->ownerKey} {$worker->job->workspace} " . json_encode($worker->resumed));
        });
        $run = $this->latestRun();
        self::assertSame(
            [true, RunStatus::Completed, $queued->queuedMessageId, ['two']],
            [$answered, $run->status, $run->messageId, $this->waiting()],
        );
        self::assertSame("poet one $this->owner site:https://a.test:81 null", $this->written());
    }

    public function testSaysWhenThereIsNothingToDo(): void
    {
        self::assertFalse($this->client->answer(fn () => null));
    }

    public function testALostReplyNeitherSendsNorTakesTwice(): void
    {
        $this->faultyChat('drop')->submit($this->session, 'one');
        self::assertTrue($this->faultyClient('gateway')->answer(fn () => null));
        $run = $this->latestRun();
        self::assertSame([RunStatus::Completed, 1, []], [$run->status, $run->attempt, $this->waiting()]);
    }

    public function testAJobNeedsNoCallBetweenItsTakeAndItsHandler(): void
    {
        $queued = $this->chat->submit($this->session, 'one');
        $run = $this->faultyClient('pass,busy', retryFor: 0)->take()->run;
        self::assertSame([$queued->queuedMessageId, 1], [$run->messageId, $run->attempt]);
        self::assertEquals($this->latestRun()->startedAt, $run->startedAt);
    }

    public function testAFailureThatNamesNoStatusDoesNotCompleteTheJob(): void
    {
        $this->chat->submit($this->session, 'one');
        $run = $this->client->take()->run;
        foreach ([['error' => 'no model'], ['retry' => true], ['retryAfterSeconds' => 5]] as $failure) {
            $finish = fn () => $this->chat->finish($run, ...$failure);
            self::assertRefused(InvalidRequestException::class, 'invalid_request', $finish);
        }
        self::assertSame(RunStatus::Completed, $this->chat->finish($run)->status);
    }

    public static function exceptions(): array
    {
        return [
            'its text' => [new \LogicException('no model'), 'no model'],
            'no text' => [new \TypeError(), 'TypeError'],
            'bad UTF-8' => [new \Exception("a\xFFb"), "a\u{FFFD}b"],
            'long text' => [new \Exception('a' . str_repeat('é', 5000)), 'a' . str_repeat('é', 2047)],
            'a delay with no text' => [new RetryAfter(3600), 'The handler asked to be tried again in 3600 s.'],
            'a delay beyond the limit' => [new RetryAfter(86400, 'quota'), 'quota'],
        ];
    }

    /** @dataProvider exceptions */
    public function testAnExceptionFailsTheJobAndItsMessageGoesBack(\Throwable $cause, string $error): void
    {
        $this->chat->submit($this->session, 'one');
        $log = self::logOf(fn () => $this->client->answer(self::throwing($cause)));
        $run = $this->latestRun();
        self::assertSame([RunStatus::Failed, $error, ['one']], [$run->status, $run->error, $this->waiting()]);
        self::assertStringContainsString($run->runId, $log);
    }

    public function testAHandlerChoosesWhenToRetryOrNotTo(): void
    {
        $this->chat->submit($this->session, 'one');
        self::logOf(function (): void {
            $this->client->answer(self::throwing(new RetryAfter(0)));
            self::assertTrue($this->client->answer(self::throwing(new DoNotRetry('refused'))));
        });
        [$failed] = $this->chat->failedMessages($this->session);
        self::assertSame(['failed', 'refused', []], [$failed->reason, $failed->error, $this->waiting()]);
        self::assertSame(1, $this->chat->getSession($this->session)->failed);

        $this->chat->retry($this->session, $failed->queuedMessageId);
        self::assertSame(1, $this->client->take()->message->attempt);
    }

    /**
     * @testWith [false]
     *           [true]
     */
    public function testACancelStopsTheHandlerEvenIfItIsCaught(bool $catch): void
    {
        $this->chat->submit($this->session, 'one');
        $this->chat->submit($this->session, 'two');
        $this->client->answer(function (Message $message, Worker $worker) use ($catch): void {
            $this->chat->cancel($worker->run->runId, withdraw: true);
            try {
                $worker->write('last');
                $worker->write(' and more');
            } catch (\Exception $e) {
                $catch || throw new \RuntimeException('wrapped', previous: $e);
            }
        });
        self::assertSame(
            [RunStatus::Cancelled, 'last', []],
            [$this->latestRun()->status, $this->written(), $this->waiting()],
        );
    }

    public function testAJobThatEndedUnderItsWorkerIsLeftAsItIs(): void
    {
        $this->chat->submit($this->session, 'one');
        $log = self::logOf(fn () => $this->client->answer(
            fn (Message $message, Worker $worker) => $this->chat->cancel($worker->run->runId, graceSeconds: 0),
        ));
        self::assertSame(RunStatus::Cancelled, $this->latestRun()->status);
        self::assertStringContainsString('run_finished', $log);
    }

    public function testAPausedJobGoesOnWithItsStateAfterOneAnswer(): void
    {
        $this->chat->submit($this->session, 'delete it');
        $handler = function (Message $message, Worker $worker) use (&$statusWhileUnwinding): void {
            if ($worker->resumed !== null) {
                $worker->write(json_encode($worker->resumed));
                return;
            }
            $worker->write('May ');
            $worker->write('I? ');
            try {
                $worker->pause(['name' => 'delete'], ['post' => 7]);
            } finally {
                $statusWhileUnwinding = $this->latestRun()->status;
            }
        };
        $this->faultyClient('pass,pass,pass,pass,gateway')->answer($handler);
        $run = $this->latestRun();
        self::assertSame(
            [RunStatus::Running, RunStatus::ApprovalRequired, ['name' => 'delete']],
            [$statusWhileUnwinding, $run->status, $run->pause->request],
        );

        $resume = fn (array $allow) => (new Client(
            getenv('TEST_URL'),
            $this->chat->browserToken($this->session, allow: $allow)->token,
        ))->unowned()->resume($run->runId, $run->pause->id, ['approved' => true]);
        self::assertRefused(ForbiddenException::class, 'scope_forbidden', fn () => $resume([]));
        $resume(['resume']);
        self::assertRefused(ConflictException::class, 'status_changed', fn () => $resume(['resume']));

        $this->client->answer($handler);
        $resumed = '{"request":{"name":"delete"},"state":{"post":7},"answer":{"approved":true},"step":null}';
        self::assertSame([RunStatus::Completed, "May I? $resumed"], [$this->latestRun()->status, $this->written()]);
    }

    public function testAHandlerThatSwallowsItsPauseStillPauses(): void
    {
        $this->chat->submit($this->session, 'one');
        $this->client->answer(function (Message $message, Worker $worker): void {
            try {
                $worker->pause(status: RunStatus::RuntimeToolPending);
            } catch (\Exception) {
                $worker->write('too late');
            }
        });
        self::assertSame([RunStatus::RuntimeToolPending, ''], [$this->latestRun()->status, $this->written()]);
    }

    public function testAPauseThatCannotBeSentFailsTheJobAndNamesTheCause(): void
    {
        $this->chat->submit($this->session, 'one');
        self::logOf(fn () => $this->client->answer(fn (Message $m, Worker $w) => $w->pause(state: ['cost' => NAN])));
        self::assertStringStartsWith('state.cost cannot be sent', $this->latestRun()->error);
    }

    public function testARunThatIsNoJobCannotPause(): void
    {
        $run = $this->chat->send($this->session, 'one')->run;
        $work = fn () => $this->chat->work($run, fn (Message $message, Worker $worker) => $worker->pause());
        self::assertRefused(InvalidRequestException::class, 'not_a_job', $work);
    }

    /**
     * @testWith ["exit", "exit 3", "The process ended"]
     *           ["fatal", "exit 255", "Cannot redeclare"]
     *           ["time", "exit 255", "Maximum execution time"]
     *           ["two signals", "signal 15", "The process ended"]
     */
    public function testTheEndOfTheProcessFailsTheJobAtOnce(string $way, string $status, string $error): void
    {
        $this->chat->submit($this->session, 'one');
        self::assertSame($status, $this->runProgram('job', $way)[0]);
        self::assertSame([RunStatus::Failed, 'sent and held'], [$this->latestRun()->status, $this->written()]);
        self::assertStringStartsWith($error, $this->latestRun()->error);
    }

    /**
     * @testWith ["SIGTERM"]
     *           ["SIGHUP"]
     */
    public function testServeFinishesItsJobAfterASignalAndTakesNoOther(string $signal): void
    {
        $this->chat->submit($this->session, 'one');
        $this->chat->submit($this->session, 'two');
        self::assertSame(['exit 0', '1'], $this->runProgram('job', $signal));
        self::assertSame(
            [RunStatus::Completed, 'sent and held to the end', ['two']],
            [$this->latestRun()->status, $this->written(), $this->waiting()],
        );
    }

    public function testAForkedChildLeavesItsParentsJob(): void
    {
        $this->chat->submit($this->session, 'one');
        self::assertSame('exit 0', $this->runProgram('job', 'fork')[0]);
        self::assertSame('sent and held by the parent', $this->written());
    }

    public function testServeStopsAtItsLimitsAndOutlastsAnOutage(): void
    {
        foreach (['one', 'two', 'three', 'four'] as $text) {
            $this->chat->submit($this->session, $text);
        }
        $client = $this->faultyClient('busy', retryFor: 0);
        $log = self::logOf(fn () => self::assertSame(2, $client->serve(fn () => null, maxJobs: 2, maxMemoryMb: 9999)));
        self::assertStringContainsString('could not take a job', $log);
        self::assertSame(1, $this->client->serve(fn () => null, maxJobs: 2, maxMemoryMb: 1));
        self::assertSame(['four'], $this->waiting());
    }

    public function testServeThrowsARefusal(): void
    {
        $serve = fn () => (new Client(getenv('TEST_URL'), 'a-wrong-key'))->serve(fn () => null);
        self::assertRefused(UnauthenticatedException::class, 'unauthenticated', $serve);
    }
}
