<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Http\WordPressLoopback;
use Runctl\Message;
use Runctl\RunStatus;
use Runctl\Worker;

/**
 * Handlers that call a model by themselves, and stream its reply.
 *
 * @group jobs
 */
final class StreamTest extends JobTestCase
{
    protected function setUp(): void
    {
        parent::setUp();
        $this->chat->submit($this->session, 'one');
    }

    public function testAHandlersHttpHooksDoNotReachItsWorkersCalls(): void
    {
        $this->client->answer(function (Message $message, Worker $worker) use (&$hooked): void {
            self::fetch('words', function (\CurlHandle $curl) use ($worker, &$hooked): void {
                $hooked++;
                $worker->streamCurl($curl, $worker->write(...));
                $this->client->withLease($this->session, 30, $worker->checkpoint(...));
            });
        });
        self::assertSame([1, RunStatus::Completed], [$hooked, $this->latestRun()->status]);
        self::assertSame(str_repeat('word ', 300), $this->written());
    }

    /**
     * @testWith ["words"]
     *           ["silence"]
     */
    public function testACancelEndsTheTransfer(string $model): void
    {
        $this->client->answer(function (Message $message, Worker $worker) use ($model, &$error): void {
            $stop = fn () => $this->chat->cancel($worker->run->runId, graceSeconds: 300);
            $error = self::fetch($model, function (\CurlHandle $curl) use ($worker, $model, $stop): void {
                $model === 'silence' && $stop();
                $worker->streamCurl($curl, fn (string $text) => [$stop(), $worker->write($text)]);
            });
        });
        self::assertContains($error, [CURLE_WRITE_ERROR, CURLE_ABORTED_BY_CALLBACK]);
        self::assertSame(RunStatus::Cancelled, $this->latestRun()->status);
    }

    /**
     * @testWith [false, false]
     *           [false, true]
     *           [true, true]
     */
    public function testWhatEndsATransferFailsTheJob(bool $inStep, bool $throwsCurlsError): void
    {
        $fetch = function (Worker $worker) use ($throwsCurlsError): void {
            $parse = self::throwing(new \JsonException('not a frame'));
            $error = self::fetch('words', fn (\CurlHandle $curl) => $worker->streamCurl($curl, $parse));
            $throwsCurlsError && throw new \RuntimeException("curl's error $error");
        };
        $stepAround = fn (Worker $worker) => $worker->step('a', fn () => $fetch($worker));
        self::logOf(fn () => $this->pass($inStep ? $stepAround : $fetch));
        self::assertSame('not a frame', $this->latestRun()->error);
    }

    public function testReasoningIsJoinedAndKeepsItsPlace(): void
    {
        $this->client->answer(function (Message $message, Worker $worker): void {
            array_map(fn () => $worker->emit('reasoning', 'r'), range(1, 30_000));
            $worker->write('a');
            $worker->emit('reasoning', 'r');
            $worker->write('b');
        });
        $shown = '';
        foreach ($this->chat->follow($this->latestRun()->runId) as $event) {
            $shown .= ['reasoning' => strtoupper($event->message), 'delta' => $event->message][$event->type] ?? '';
        }
        self::assertSame(str_repeat('R', 30_000) . 'aRb', $shown);
    }

    public function testARefusalThatCannotPassIsNotRetried(): void
    {
        $handler = fn (Message $message, Worker $worker) => $worker->pause(['text' => str_repeat('a', 70_000)]);
        self::logOf(fn () => $this->client->answer($handler));
        self::assertStringContainsString('too_large', $this->chat->failedMessages($this->session)[0]->error);
    }

    public function testAJobOutlastsAnOutageLongerThanItsClientsRetries(): void
    {
        $this->faultyClient('pass,busy,busy', retryFor: 0.001)->answer(function (Message $message, Worker $worker) {
            $worker->write('a');
            $worker->write('b');
            $worker->emit('note', "after {$this->attempts()} requests");
        });
        $events = $this->chat->events($this->latestRun()->runId)->items;
        self::assertSame([RunStatus::Completed, 'ab'], [$this->latestRun()->status, $this->written()]);
        self::assertContains('after 2 requests', array_column($events, 'message'), 'write() did not wait.');
    }

    public function testAFailedAttachFailsNoJob(): void
    {
        $this->faultyClient('unattached')->answer(fn (Message $message, Worker $worker) => $worker->write('a'));
        self::assertSame([RunStatus::Completed, 'a'], [$this->latestRun()->status, $this->written()]);
    }

    /**
     * Calls a model, through WordPress where it is loaded, with a hook that checks no URL.
     *
     * @return int curl's error code.
     */
    private static function fetch(string $model, \Closure $hook): int
    {
        $url = getenv('TEST_FAULTS_URL') . "/$model";
        if (!function_exists('add_action')) {
            $curl = curl_init($url);
            $hook($curl);
            curl_exec($curl);
            return curl_errno($curl);
        }
        add_action('http_api_curl', $hook);
        try {
            $reply = (new WordPressLoopback())->request($url, ['timeout' => 60]);
        } finally {
            remove_action('http_api_curl', $hook);
        }
        return is_wp_error($reply) ? sscanf($reply->get_error_message(), 'cURL error %d')[0] ?? 0 : 0;
    }
}
