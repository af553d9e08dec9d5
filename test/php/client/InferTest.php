<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\ModelFailed;
use Runctl\RunctlException;
use Runctl\RunStatus;
use Runctl\Worker;

/**
 * Model calls that the real server makes. See startNamedModels in client_test.go for the models.
 *
 * @group jobs
 */
final class InferTest extends JobTestCase
{
    /** @var list<mixed> */
    private array $log = [];

    protected function setUp(): void
    {
        parent::setUp();
        $this->chat->submit($this->session, 'one');
    }

    public static function modes(): array
    {
        return ['leaving' => [false], 'waiting' => [true]];
    }

    /** @dataProvider modes */
    public function testStreamsReturnsTheReplyAndCountsItsUsage(bool $wait): void
    {
        $this->workToEnd(function (Worker $worker) use ($wait): void {
            $this->log[] = 'pass';
            $worker->write('<');
            self::infer($worker, 'thinker', wait: $wait, reasoning: true);
            $worker->write('|');
            $reply = self::infer($worker, 'thinker', wait: $wait, show: false);
            $this->log[] = $reply['choices'][0]['message']['content'];
            $worker->write('>');
        });
        $run = $this->latestRun();
        self::assertSame([...array_fill(0, $wait ? 1 : 3, 'pass'), 'Hello there'], $this->log);
        self::assertSame([RunStatus::Completed, 1, '<Hello there|>'], [$run->status, $run->attempt, $this->written()]);
        self::assertCount(1, array_keys(array_column($this->chat->events($run->runId)->items, 'message'), 'Hmm'));

        self::assertSame([20, 4], [$run->usage->inputTokens, $run->usage->outputTokens]);
        self::assertSame(2, array_sum(array_column($this->chat->usage(), 'calls')));
    }

    /** @dataProvider modes */
    public function testJsonTextGoesBothWaysUnaltered(bool $wait): void
    {
        $members = '"empty":{},"list":[],"id":12345678901234567890123';
        $this->workToEnd(fn (Worker $worker) => $this->log[] = $worker->inferJson(
            'a',
            getenv('TEST_MODEL_URL'),
            ['X-Key' => 'mine'],
            "{\"model\":\"mirror\",$members}",
            wait: $wait,
        ));
        foreach (explode(',', $members) as $member) {
            self::assertStringContainsString($member, $this->log[0]);
        }
        self::assertSame('mine', $this->written());
    }

    /** @dataProvider modes */
    public function testAHandlerMayGoOnFromAFailure(bool $wait): void
    {
        $this->workToEnd(function (Worker $worker) use ($wait): void {
            $this->log = [];
            foreach (['refuser', 'cut'] as $model) {
                try {
                    self::infer($worker, $model, wait: $wait);
                } catch (ModelFailed $e) {
                    $this->log[] = [$e->retryable, $e->status, $e->body['error']['message'] ?? null];
                    $worker->write('!');
                }
            }
            self::infer($worker, wait: $wait);
        });
        self::assertSame([[false, 401, 'bad key'], [true, 200, null]], $this->log);
        self::assertSame('!Hello there!Hello there', $this->written());
    }

    /** @dataProvider modes */
    public function testEveryPassMeetsARefusalThatTheHandlerWentOnFrom(bool $wait): void
    {
        $this->workToEnd(function (Worker $worker) use ($wait): void {
            $refusals = [];
            $elsewhere = getenv('TEST_CLOSED_URL') . '/messages';
            foreach ([['budget' => ['owner' => 1]], ['url' => $elsewhere], ['model' => "\xFF"]] as $call) {
                try {
                    self::infer($worker, ...$call, wait: $wait);
                } catch (RunctlException $e) {
                    $refusals[] = [$e::class, $e->getMessage(), $e->status, $e->retryAfter, $e->problem];
                    $worker->write('!');
                }
            }
            $this->log[] = $refusals;
            self::infer($worker);
        });
        self::assertSame([3, $this->log[0]], [count($this->log[0]), $this->log[1]]);
        self::assertSame([RunStatus::Completed, '!!!Hello there'], [$this->latestRun()->status, $this->written()]);
    }

    public static function endings(): iterable
    {
        $elsewhere = getenv('TEST_CLOSED_URL') . '/messages';
        $endings = [
            'a refusal' => [['model' => 'refuser'], RunStatus::Failed, 'bad key', 'failed'],
            'a wait of a day' => [['model' => 'busy'], RunStatus::Failed, 'tomorrow', 'waiting'],
            'a spent budget' => [['budget' => ['owner' => 1]], RunStatus::BudgetExceeded, '', 'gone'],
            'another origin' => [['url' => $elsewhere], RunStatus::Failed, '--model-origin', 'failed'],
        ];
        foreach ($endings as $name => $ending) {
            yield "$name, leaving" => [false, ...$ending];
            yield "$name, waiting" => [true, ...$ending];
        }
    }

    /** @dataProvider endings */
    public function testWhatIsLetThroughEndsTheJob(
        bool $wait,
        array $call,
        RunStatus $status,
        string $error,
        string $message,
    ): void {
        $handler = fn (Worker $worker) => self::infer($worker, ...$call, wait: $wait);
        $log = self::logOf(fn () => $this->workToEnd($handler));
        $left = ['waiting' => $this->waiting(), 'failed' => $this->chat->failedMessages($this->session), 'gone' => 1];
        self::assertSame([$status, $message], [$this->latestRun()->status, array_key_first(array_filter($left))]);
        self::assertStringContainsString($error, (string) $this->latestRun()->error);
        self::assertStringNotContainsString('secret', $log);
    }

    /** @dataProvider modes */
    public function testNoCallBeginsAfterStop(bool $wait): void
    {
        $this->pass(function (Worker $worker) use ($wait): void {
            $this->chat->cancel($worker->run->runId, graceSeconds: 300);
            self::infer($worker, wait: $wait);
        });
        self::assertSame([RunStatus::Cancelled, ''], [$this->latestRun()->status, $this->written()]);
        self::assertSame(0, array_sum(array_column($this->chat->usage(), 'calls')));
    }

    public function testALostReplyMakesNoSecondCall(): void
    {
        $handler = fn (Worker $worker) => self::infer($worker);
        $this->pass($handler, $this->faultyClient('pass,drop'));
        $this->pass($handler);
        self::assertSame([RunStatus::Completed, 'Hello there'], [$this->latestRun()->status, $this->written()]);
        self::assertSame(10, $this->latestRun()->usage->inputTokens);
    }

    public function testWaitsInsideALeaseAndKeepsAPausesAnswer(): void
    {
        $handler = function (Worker $worker): void {
            $worker->resumed ?? $worker->pause();
            $this->client->withLease($this->session, 30, function () use ($worker): void {
                $this->log[] = 'in';
                self::infer($worker);
                $this->log[] = 'out';
            });
            self::infer($worker);
            $worker->write($worker->resumed->answer['text']);
        };
        $this->pass($handler);
        $this->chat->resume($this->latestRun()->runId, $this->latestRun()->pause->id, ['text' => '!']);
        $this->workToEnd($handler);
        self::assertSame([['in', 'out', 'in', 'out'], 'Hello thereHello there!'], [$this->log, $this->written()]);
    }

    private function workToEnd(\Closure $handler): void
    {
        do {
            $this->pass($handler);
        } while (!$this->latestRun()->status->isTerminal());
    }

    /** @return array<string, mixed> */
    private static function infer(Worker $worker, string $model = '', ?string $url = null, mixed ...$options): array
    {
        $body = ['model' => $model, 'messages' => [['role' => 'user', 'content' => 'a secret prompt']]];
        return $worker->infer('ask', $url ?? getenv('TEST_MODEL_URL'), ['X-Key' => 'a-secret-key'], $body, ...$options);
    }
}
