<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\LeaseStatus;
use Runctl\RunStatus;

/** Runs the programs in programs/, which fork and die. */
final class ProcessTest extends ClientTestCase
{
    use Programs;

    public function testForkedChildrenGetTheirOwnReplies(): void
    {
        self::assertSame(['exit 0', '5 of 5'], $this->runProgram('fork', 'calls'));
    }

    public function testAParentAndItsChildEachSendTheirOwnTextOnce(): void
    {
        self::assertSame(['exit 0', ''], $this->runProgram('fork', 'write'));
        self::assertContains($this->written(), ['aXYbc', 'abXYc']);
    }

    public static function waysForAChildToEnd(): array
    {
        $ways = ['exit', 'throw', 'cancel', 'signal', 'own lease', 'return'];
        return array_combine($ways, array_chunk($ways, 1));
    }

    /** @dataProvider waysForAChildToEnd */
    public function testAChildLeavesItsParentsRunMessageAndLease(string $way): void
    {
        self::assertSame(['exit 0', '["running",1,"held","unlocked"]'], $this->runProgram('fork', $way));
        $this->assertLeft(RunStatus::Completed, []);
    }

    public static function waysToEnd(): array
    {
        $shutdown = "shutdown function\n";
        return [
            'exit()' => ['exit', null, 'exit 3', $shutdown],
            'exit() in a shutdown function too' => ['exit twice', null, 'exit 4', $shutdown],
            'a fatal error' => ['fatal', null, 'exit 255', $shutdown],
            'the memory limit' => ['memory', null, 'exit 255', $shutdown],
            'the time limit' => ['time', null, 'exit 255', $shutdown],
            'SIGTERM' => ['wait', SIGTERM, 'signal 15', ''],
            'SIGINT' => ['wait', SIGINT, 'signal 2', ''],
            'SIGHUP' => ['wait', SIGHUP, 'signal 1', ''],
            'SIGQUIT' => ['wait', SIGQUIT, 'signal 3', ''],
            'SIGTERM during a call' => ['in a call', SIGTERM, 'signal 15', ''],
            'a signal handler that exits' => ['handler exits', SIGTERM, 'exit 5', $shutdown],
            'endless recursion' => ['recursion', null, 'exit 255', $shutdown],
        ];
    }

    /** @dataProvider waysToEnd */
    public function testTheEndOfTheProcessFailsTheRunAndFreesTheLease(
        string $way,
        ?int $signal,
        string $status,
        string $output,
    ): void {
        self::assertSame([$status, $output], $this->runProgram('end', $way, $signal));
        $this->assertLeft(RunStatus::Failed, ['one']);
        self::assertSame('sent and held', $this->written());
    }

    public function testAPausedRunOutlivesTheProcess(): void
    {
        self::assertSame('exit 0', $this->runProgram('end', 'pause')[0]);
        $this->assertLeft(RunStatus::ApprovalRequired, ['one']);
    }

    public function testAProgramThatHandlesASignalGoesOn(): void
    {
        self::assertSame('exit 0', $this->runProgram('end', 'handler returns', SIGTERM)[0]);
        $this->assertLeft(RunStatus::Completed, []);
    }

    public function testAProgramThatDispatchesSignalsStillChoosesWhen(): void
    {
        $result = $this->runProgram('end', 'handler dispatched');
        self::assertSame(['exit 0', "handled in turn\nshutdown function\n"], $result);
    }

    /**
     * @testWith ["SIGHUP", "HUP"]
     *           ["SIGINT", "INT,QUIT"]
     *           ["SIGQUIT", "INT,QUIT"]
     */
    public function testASignalThatWasInheritedAsIgnoredStaysIgnored(string $signal, string $ignoring): void
    {
        self::assertSame(['exit 0', 'alive'], $this->runProgram('ignored', $signal, ignoring: $ignoring));
    }

    public function testSignalsAreAsBeforeAfterwards(): void
    {
        $signals = fn () => [pcntl_async_signals(), ...array_map(pcntl_signal_get_handler(...), [SIGTERM, SIGINT])];
        $before = $signals();
        $this->client->withLease($this->session, 30, fn () => $this->client->withLease($this->owner, 30, fn () => 1));
        self::assertSame($before, $signals());
    }

    private function written(): string
    {
        $events = $this->chat->events($this->chat->getSession($this->session)->latestRunId)->items;
        return implode(array_column($events, 'message'));
    }

    /** @param list<string> $waiting */
    private function assertLeft(RunStatus $status, array $waiting): void
    {
        $run = $this->chat->getRun($this->chat->getSession($this->session)->latestRunId);
        self::assertSame(
            [$status, $waiting, LeaseStatus::Unlocked],
            [$run->status, $this->waiting(), $this->client->getLease($this->session)->status],
        );
    }
}
