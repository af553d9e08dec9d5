<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Chat;
use Runctl\ConflictException;
use Runctl\Http\Connection;
use Runctl\Http\CurlTransport;
use Runctl\InvalidRequestException;
use Runctl\Message;
use Runctl\OutcomeUnknownException;
use Runctl\Run;
use Runctl\RunStatus;
use Runctl\UnavailableException;
use Runctl\Worker;

/**
 * The worker's clock moves only when a test says so.
 *
 * @group curl-only
 */
final class WriteTest extends ClientTestCase
{
    private int $milliseconds = 0;
    private Run $run;

    protected function setUp(): void
    {
        parent::setUp();
        $this->run = $this->chat->send($this->session, 'one')->run;
    }

    public function testSendsAtOnceAfterAQuietSpellAndOtherwiseJoins(): void
    {
        $this->work(function (Worker $worker): void {
            $worker->write('a');
            $this->milliseconds += 49;
            $worker->write('b');
            $worker->write('c');
            self::assertSame(['a'], $this->messages());
            $this->milliseconds += 1;
            $worker->write('');
            self::assertSame(['a', 'bc'], $this->messages());
            $worker->write('d');
        });
        self::assertSame(['a', 'bc', 'd'], $this->messages());
    }

    public function testOtherCallsSendHeldTextFirst(): void
    {
        $this->work(function (Worker $worker, Chat $chat): void {
            $calls = [
                fn () => $worker->emit('note', 'worker'),
                fn () => $chat->emit($this->run, 'note', 'chat'),
                $worker->checkpoint(...),
                fn () => $chat->getRun($this->run->runId),
            ];
            $worker->write('first');
            foreach ($calls as $n => $call) {
                $worker->write("$n");
                $call();
            }
            self::assertSame(['first', '0', 'worker', '1', 'chat', '2', '3'], $this->messages());
        });
    }

    public function testSendsHeldTextWhenTheHandlerThrows(): void
    {
        $this->expectException(\DomainException::class);
        try {
            $this->work(function (Worker $worker): void {
                $worker->write('a');
                $worker->write('b');
                throw new \DomainException();
            });
        } finally {
            self::assertSame(['a', 'b'], $this->messages());
        }
    }

    public function testJoinsCutCharactersSplitsLongTextAndRefusesOtherBytes(): void
    {
        $long = str_repeat('a🚀日', 20_000);
        $this->work(function (Worker $worker) use ($long): void {
            array_map($worker->write(...), str_split('ü日🚀'));
            self::assertRefused(InvalidRequestException::class, 'invalid_request', fn () => $worker->write("\xFF"));
            $worker->write("$long\xF0");
        });
        self::assertSame("ü日🚀$long\u{FFFD}", implode($this->messages()));
    }

    public function testLearnsOfACancelFromTheReply(): void
    {
        $run = $this->work(function (Worker $worker): void {
            $this->chat->cancel($this->run->runId);
            $worker->write('a'); // No heartbeat is due, since the clock stands still.
            self::fail('The handler was not stopped.');
        });
        self::assertSame([RunStatus::Cancelled, []], [$run->status, $this->waiting()]);
    }

    public static function failures(): array
    {
        return [
            'stored' => ['unknown', OutcomeUnknownException::class, 'outcome_unknown', ['a', 'b']],
            'not stored' => ['busy', UnavailableException::class, 'storage_unavailable', ['b']],
        ];
    }

    /** @dataProvider failures */
    public function testTextWhoseSendFailedArrivesOnce(string $fault, string $class, string $code): void
    {
        $this->work(function (Worker $worker) use ($class, $code): void {
            self::assertRefused($class, $code, fn () => $worker->write('a'));
            $worker->write('b');
        }, "pass,pass,$fault");
        self::assertSame(['a', 'b'], $this->messages());
    }

    /** @dataProvider failures */
    public function testTheEventAfterAFailedOneIsStored(string $fault, string $class, string $code, array $want): void
    {
        $chat = $this->faultyChat("pass,$fault", retryFor: 0);
        $chat->emit($this->run, 'note', 'first');
        self::assertRefused($class, $code, fn () => $chat->emit($this->run, 'note', 'a'));
        $chat->emit($this->run, 'note', 'b');
        self::assertSame(['first', ...$want], $this->messages());
    }

    public function testRefusedTextDoesNotFailLaterCalls(): void
    {
        $this->work(function (Worker $worker, Chat $chat): void {
            $this->chat->finish($this->run, RunStatus::BudgetExceeded);
            self::assertRefused(ConflictException::class, 'run_finished', fn () => $worker->write('a'));
            self::assertSame(RunStatus::BudgetExceeded, $chat->getRun($this->run->runId)->status);
        });
    }

    public function testGoesOnWhenTheRunHasForgottenItsWriter(): void
    {
        $this->work(function (Worker $worker, Chat $chat): void {
            $worker->write('a');
            $chat->heartbeat($this->run, status: RunStatus::RuntimeToolPending);
            $chat->heartbeat($this->run, status: RunStatus::Running);
            $worker->emit('note', 'b');
            foreach (range(1, 8) as $n) {
                $this->client->forOwner('user', $this->owner)->emit($this->run, 'note', "$n");
            }
            $worker->write('c');
        });
        self::assertSame('ab12345678c', implode($this->messages()));
    }

    public function testWaitsLongerOnceTheRunHasManyEvents(): void
    {
        $this->work(function (Worker $worker): void {
            do {
                $last = $worker->emit('note');
            } while ((int) $last->id < 1_000);
            $worker->write('a');
            $this->milliseconds += 99;
            $worker->write('b');
            $worker->checkpoint();
            $this->milliseconds += 1;
            $worker->write('c');
            $worker->write('d');
            self::assertSame(['a', 'bc'], $this->messages('1000'));
        });
    }

    /** Works the run with no retries, through the faults in $script. */
    private function work(callable $handler, string $script = 'pass'): Run
    {
        $url = getenv('TEST_FAULTS_URL') . '/' . self::unique() . "/$script";
        $connection = (new Connection($url, new CurlTransport(), 30, 0))
            ->withHeader('Authorization', 'Bearer ' . getenv('TEST_KEY'))
            ->withPair('Runctl-Owner', 'user', $this->owner);
        $chat = new Chat($connection, fn (): int => $this->milliseconds * 1_000_000);
        return $chat->work($this->run, fn (Message $message, Worker $worker) => $handler($worker, $chat));
    }

    /** @return list<string> The text of each stored event that has any. */
    private function messages(?string $cursor = null): array
    {
        $events = $this->chat->events($this->run->runId, $cursor)->items;
        return array_values(array_diff(array_column($events, 'message'), ['']));
    }
}
