<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Client;
use Runctl\ConflictException;
use Runctl\Http\Request;
use Runctl\Http\Response;
use Runctl\Http\Transport;
use Runctl\LeaseStatus;
use Runctl\OnBusy;
use Runctl\OutcomeUnknownException;
use Runctl\RunStatus;
use Runctl\UnavailableException;

final class RetryTest extends ClientTestCase
{
    public static function lostReplies(): array
    {
        return ['dropped' => ['drop'], 'cut short' => ['cut'], 'gateway error' => ['gateway'], 'commit' => ['unknown']];
    }

    /** @dataProvider lostReplies */
    public function testALostReplyNeitherRepeatsNorLosesAnything(string $fault): void
    {
        $sent = $this->faultyChat($fault)->send($this->session, 'one');
        self::assertSame(2, $this->attempts());
        $this->faultyChat($fault)->enqueue($this->session, 'two');
        $this->faultyChat($fault)->emit($sent->run, 'delta');
        $claim = $this->faultyChat($fault)->claim($this->session);
        $this->faultyChat($fault)->finish($sent->run);

        self::assertSame(['one', 'two'], array_column($claim->messages, 'message'));
        $events = $this->chat->events($sent->run->runId)->items;
        self::assertSame(['run_started', 'delta', 'run_finished'], array_column($events, 'type'));
    }

    public function testAStartWhoseReplyIsLostStillWins(): void
    {
        $run = $this->faultyChat('drop')->startRun($this->session, onBusy: OnBusy::Reject);
        self::assertSame([$run->runId], $this->chat->getSession($this->session)->activeRunIds);
        $loser = fn () => $this->faultyChat('drop')->startRun($this->session, $run->runId);
        self::assertRefused(ConflictException::class, 'already_started', $loser);
    }

    public function testSettlesClaimsDespiteLostReplies(): void
    {
        $this->chat->send($this->session, 'one');
        $this->faultyChat('drop')->nack($this->chat->claim($this->session, ackSeconds: 60));
        self::assertSame(['one'], $this->waiting());
        $this->faultyChat('drop')->ack($this->chat->claim($this->session, ackSeconds: 60));
        self::assertSame([], $this->waiting());
    }

    public function testHoldsLeasesDespiteLostReplies(): void
    {
        $name = self::unique();
        self::assertSame('done', $this->faultyClient('drop,pass,drop')->withLease($name, 30, fn () => 'done'));
        self::assertSame(LeaseStatus::Unlocked, $this->client->getLease($name)->status);
        self::assertCount(1, $this->faultyClient('drop')->acquireSlots([$name => 1], 30));
    }

    public function testNeverResendsWhatIsUnsafeToRepeat(): void
    {
        $sent = $this->chat->send($this->session, 'one');
        $lease = $this->client->acquireLease($this->owner, 30);
        $chat = fn (Client $c) => $c->forOwner('user', $this->owner);
        $calls = [
            fn (Client $c) => $chat($c)->withdraw($this->session, $sent->queuedMessageId),
            fn (Client $c) => $chat($c)->heartbeat($sent->run, 60, RunStatus::ApprovalRequired),
            fn (Client $c) => $c->swap($lease, $this->owner, null, 'set'),
        ];
        foreach ($calls as $call) {
            $client = $this->faultyClient('pass,drop');
            $client->ping(); // Leaves a connection open, on which curl would resend by itself.
            self::assertRefused(OutcomeUnknownException::class, 'outcome_unknown', fn () => $call($client));
            self::assertSame(2, $this->attempts());
        }
        self::assertSame([[], 'set'], [$this->waiting(), $this->client->getValue($this->owner)]);
    }

    public function testWaitsAsToldAndResendsAnythingThatDidNothing(): void
    {
        $sent = $this->chat->send($this->session, 'one');
        $began = microtime(true);
        $this->faultyChat('busy')->withdraw($this->session, $sent->queuedMessageId);
        self::assertGreaterThanOrEqual(1.0, microtime(true) - $began);
        self::assertSame([], $this->waiting());
    }

    public function testGivesUpAtOnceIfToldToWaitTooLong(): void
    {
        $call = fn () => $this->faultyChat('maintenance')->startRun($this->session);
        $refusal = self::assertRefused(UnavailableException::class, 'storage_unavailable', $call);
        self::assertEqualsWithDelta(3600, $refusal->retryAfter, 120);
        self::assertSame(1, $this->attempts());
    }

    public function testALaterRefusalDoesNotHideAnEarlierCommit(): void
    {
        $call = fn () => $this->faultyChat('drop,maintenance')->send($this->session, 'one');
        self::assertRefused(OutcomeUnknownException::class, 'outcome_unknown', $call);
        self::assertSame(['one'], $this->waiting());
    }

    public function testACallersOwnKeyCoversSeparateCalls(): void
    {
        $this->chat->startRun($this->session);
        $this->chat->enqueue($this->session, 'once', idempotencyKey: 'form-1');
        $this->chat->enqueue($this->session, 'once', idempotencyKey: 'form-1');
        self::assertSame(['once'], $this->waiting());
    }

    public function testABlankKeyStillCoversTheRetries(): void
    {
        $this->faultyChat('gateway')->send($this->session, 'once', idempotencyKey: '');
        self::assertSame(['once'], $this->waiting());
    }

    public function testAServerThatIsDownDidNothing(): void
    {
        $chat = (new Client(getenv('TEST_CLOSED_URL'), 'key', retryFor: 0.2))->forOwner('user', 7);
        self::assertRefused(UnavailableException::class, 'no_reply', fn () => $chat->enqueue('s', 'hello'));
    }

    public function testFollowsNoRedirect(): void
    {
        $call = fn () => $this->faultyChat('redirect')->startRun($this->session);
        self::assertRefused(UnavailableException::class, 'unexpected_reply', $call);
        self::assertSame(1, $this->attempts());
    }

    public function testALongPollMayOutlastTheTimeout(): void
    {
        $spy = new class implements Transport {
            public array $timeouts = [];

            public function send(Request $request): Response
            {
                $this->timeouts[] = $request->timeout;
                return new Response(200, '{"messages":[],"queued":0}');
            }
        };
        $chat = (new Client('http://runctl.test', 'key', timeout: 2, transport: $spy))->forOwner('user', 7);
        $chat->claim('s');
        $chat->claim('s', waitSeconds: 30);
        self::assertSame([2.0, 32.0], $spy->timeouts);
    }

    public function testUsesWordPressWhereItIsLoaded(): void
    {
        $inWordPress = getenv('TEST_WP_CONTENT') !== false;
        self::assertSame($inWordPress, class_exists('Runctl\Http\WordPressTransport', false));
    }
}
