<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Message;
use Runctl\OnBusy;
use Runctl\RunStatus;
use Runctl\Worker;

final class WorkerTest extends ClientTestCase
{
    public function testHandlesFollowUpsInOrderThenFinishes(): void
    {
        $seen = [];
        $run = $this->chat->work(
            $this->chat->send($this->session, 'one')->run,
            function (Message $message, Worker $worker) use (&$seen): void {
                $seen[] = $worker->emit('delta', $message->message)->message;
                if ($message->message === 'one') {
                    $this->chat->enqueue($this->session, 'two');
                    $this->chat->enqueue($this->session, 'three');
                }
            },
        );
        self::assertSame([['one', 'two', 'three'], RunStatus::Completed, []], [$seen, $run->status, $this->waiting()]);
    }

    /** @group curl-only */
    public function testDoesNotFinishWhileAMessageIsUnacked(): void
    {
        $run = $this->chat->send($this->session, 'abandoned')->run;
        $this->chat->claim($this->session, ackSeconds: 1);
        $attempts = [];
        $run = $this->chat->work($run, function (Message $message) use (&$attempts): void {
            $attempts[] = $message->attempt;
        });
        self::assertSame([[2], RunStatus::Completed], [$attempts, $run->status]);
    }

    public function testACancelStopsTheHandlerAndLeavesFollowUps(): void
    {
        $run = $this->chat->send($this->session, 'cancelled')->run;
        $this->chat->enqueue($this->session, 'follow-up');
        $run = $this->chat->work($run, function (Message $message, Worker $worker): void {
            $this->chat->cancel($worker->run->runId);
            self::spin($worker, 30);
            self::fail('The handler was not stopped.');
        });
        self::assertSame([RunStatus::Cancelled, ['follow-up']], [$run->status, $this->waiting()]);
    }

    public function testNoticesACancelBetweenMessages(): void
    {
        $run = $this->chat->send($this->session, 'one')->run;
        $this->chat->enqueue($this->session, 'two');
        $run = $this->chat->work($run, fn () => $this->chat->cancel($run->runId));
        self::assertSame([RunStatus::Cancelled, ['two']], [$run->status, $this->waiting()]);
    }

    /** @group curl-only */
    public function testCheckpointsKeepTheRunAndItsClaimPastTheirTtl(): void
    {
        $calls = 0;
        $run = $this->chat->work(
            $this->chat->send($this->session, 'slow')->run,
            function (Message $message, Worker $worker) use (&$calls): void {
                $calls++;
                self::spin($worker, 5.5);
            },
            ttlSeconds: 5,
        );
        self::assertSame([RunStatus::Completed, 1], [$run->status, $calls]);
    }

    public function testAFailingHandlerFailsTheRunAndKeepsTheMessage(): void
    {
        $run = $this->chat->send($this->session, 'one')->run;
        $this->expectException(\DomainException::class);
        try {
            $this->chat->work($run, fn () => throw new \DomainException());
        } finally {
            self::assertSame(RunStatus::Failed, $this->chat->getRun($run->runId)->status);
            self::assertSame(['one'], $this->waiting());
        }
    }

    public function testReturnsARunThatWasInterrupted(): void
    {
        $run = $this->chat->send($this->session, 'one')->run;
        $run = $this->chat->work($run, fn () => $this->chat->startRun($this->session, onBusy: OnBusy::Interrupt));
        self::assertSame([RunStatus::Interrupted, ['one']], [$run->status, $this->waiting()]);
    }

    public function testHandlesEachMessageOnceWhenEveryOtherReplyIsLost(): void
    {
        $run = $this->chat->send($this->session, 'one')->run;
        $this->chat->enqueue($this->session, 'two');
        $seen = [];
        $chat = $this->faultyChat(str_repeat('gateway,pass,', 20) . 'pass');
        $run = $chat->work($run, function (Message $message) use (&$seen): void {
            $seen[] = $message->message;
        });
        self::assertSame([['one', 'two'], RunStatus::Completed], [$seen, $run->status]);
    }

    public function testReturnsAPausedRunAndKeepsItsMessageForTheResume(): void
    {
        $run = $this->chat->send($this->session, 'one')->run;
        $this->chat->enqueue($this->session, 'two');
        $run = $this->chat->work($run, fn () => $this->chat->heartbeat($run, status: RunStatus::ApprovalRequired));
        self::assertSame([RunStatus::ApprovalRequired, ['one', 'two']], [$run->status, $this->waiting()]);
        $run = $this->chat->work($run, fn () => self::fail('A paused run was worked.'));

        $seen = [];
        $run = $this->chat->heartbeat($run, status: RunStatus::Running, ifStatus: RunStatus::ApprovalRequired);
        $run = $this->chat->work($run, function (Message $message) use (&$seen): void {
            $seen[$message->message] = $message->attempt;
        });
        self::assertSame([RunStatus::Completed, ['one' => 2, 'two' => 1]], [$run->status, $seen]);
    }

    public function testAHandlerThatResumesItsOwnPauseGoesOn(): void
    {
        $run = $this->chat->send($this->session, 'one')->run;
        $run = $this->chat->work($run, function () use ($run): void {
            $this->chat->heartbeat($run, status: RunStatus::RuntimeToolPending);
            $this->chat->heartbeat($run, status: RunStatus::Running);
        });
        self::assertSame([RunStatus::Completed, []], [$run->status, $this->waiting()]);
    }

    public function testLogsWhyAFailedRunCouldNotBeEnded(): void
    {
        $run = $this->chat->send($this->session, 'one')->run;
        $log = self::logOf(function () use ($run): void {
            try {
                $this->faultyChat('pass,pass,busy', retryFor: 0)->work($run, fn () => throw new \DomainException());
            } catch (\DomainException) {
                // The handler's own failure is the one that is thrown.
            }
        });
        self::assertStringContainsString("could not end the run $run->runId: injected", $log);
    }

    private static function spin(Worker $worker, float $seconds): void
    {
        for ($until = microtime(true) + $seconds; microtime(true) < $until; usleep(20_000)) {
            $worker->checkpoint();
        }
    }
}
