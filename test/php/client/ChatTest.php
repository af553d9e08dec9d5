<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Client;
use Runctl\ConflictException;
use Runctl\ForbiddenException;
use Runctl\InvalidRequestException;
use Runctl\NotFoundException;
use Runctl\OnBusy;
use Runctl\RunStatus;
use Runctl\SessionState;
use Runctl\TooManyRequestsException;
use Runctl\UnauthenticatedException;

final class ChatTest extends ClientTestCase
{
    public function testStartsOnceQueuesAndClaimsOnce(): void
    {
        $runId = self::unique();
        $run = $this->chat->startRun($this->session, runId: $runId);
        self::assertSame([$runId, $this->session, RunStatus::Running], [$run->runId, $run->sessionId, $run->status]);
        $again = fn () => $this->chat->startRun($this->session, runId: $runId);
        $refusal = self::assertRefused(ConflictException::class, 'already_started', $again);
        self::assertSame(409, $refusal->status);
        self::assertNotEmpty($refusal->requestId);

        $queued = $this->chat->enqueue($this->session, 'hello');
        self::assertSame([$runId, 1, true], [$queued->runId, $queued->position, $queued->runActive]);
        self::assertSame('hello', $this->chat->claim($this->session)->messages[0]->message);
        self::assertSame([], $this->chat->claim($this->session)->messages);
    }

    public function testKeepsOthersOut(): void
    {
        $run = $this->chat->startRun($this->session);
        $stranger = $this->client->forOwner('user', 7);
        $team = $this->chat->inWorkspace('team', 42);
        $wrongKey = new Client(getenv('TEST_URL'), 'not-the-key-of-this-server');
        $guess = $this->chat->adoptRun($run->runId, 'a-guess-at-the-token');

        self::assertRefused(ForbiddenException::class, 'owner_forbidden', fn () => $stranger->startRun($this->session));
        self::assertRefused(ForbiddenException::class, 'owner_forbidden', fn () => $team->claim($this->session));
        self::assertRefused(NotFoundException::class, 'not_found', fn () => $stranger->cancel($run->runId));
        self::assertRefused(ForbiddenException::class, 'claim_token_mismatch', fn () => $this->chat->finish($guess));
        self::assertRefused(UnauthenticatedException::class, 'unauthenticated', fn () => $wrongKey->getLease('a'));
        $unowned = fn () => $this->client->unowned()->claim($this->session);
        self::assertRefused(ForbiddenException::class, 'owner_required', $unowned);
        $otherSite = fn () => $this->client->forSite(9)->getLease('a');
        self::assertRefused(InvalidRequestException::class, 'invalid_site', $otherSite);
    }

    public function testReservesAnIdAndBindsItLater(): void
    {
        $reserved = $this->chat->startRun(null);
        self::assertSame("pending:$reserved->runId", $reserved->sessionId);
        $bound = $this->chat->startRun($this->session, $reserved->runId, claimToken: $reserved->claimToken);
        self::assertSame($this->session, $bound->sessionId);
    }

    public function testRejectsOrInterruptsWhenBusy(): void
    {
        $first = $this->chat->startRun($this->session);
        $reject = fn () => $this->chat->startRun($this->session, onBusy: OnBusy::Reject);
        $refusal = self::assertRefused(ConflictException::class, 'session_busy', $reject);
        self::assertSame([$first->runId], $refusal->problem['active_run_ids']);

        $second = $this->chat->startRun($this->session, onBusy: OnBusy::Interrupt);
        self::assertSame(RunStatus::Interrupted, $this->chat->getRun($first->runId, 5, RunStatus::Running)->status);
        $session = $this->chat->getSession($this->session, 5, $first->runId);
        self::assertSame([$second->runId, [$second->runId]], [$session->latestRunId, $session->activeRunIds]);
    }

    public function testSendStartsARunOnlyIfThereIsNone(): void
    {
        $first = $this->chat->send($this->session, 'one');
        $second = $this->chat->send($this->session, 'two');
        self::assertSame([null, true], [$second->run, $second->runActive]);
        self::assertSame(2, $this->chat->heartbeat($first->run)->queued);

        $this->chat->withdraw($this->session, $first->queuedMessageId);
        self::assertSame(['two'], $this->waiting());
    }

    public function testPausesAndResumesOnceFromAnotherProcess(): void
    {
        $run = $this->chat->heartbeat($this->chat->startRun($this->session), status: RunStatus::ApprovalRequired);
        self::assertSame([$this->session], array_column([...$this->chat->sessions(SessionState::Paused)], 'sessionId'));

        $adopted = $this->chat->adoptRun($run->runId, $run->claimToken);
        $resume = fn () => $this->chat->heartbeat($adopted, null, RunStatus::Running, RunStatus::ApprovalRequired);
        self::assertSame(RunStatus::Running, $resume()->status);
        self::assertRefused(ConflictException::class, 'status_changed', $resume);
        self::assertSame(RunStatus::Completed, $this->chat->finish(unserialize(serialize($run)))->status);
    }

    public function testPagesAndFollowsEvents(): void
    {
        $run = $this->chat->startRun($this->session);
        $this->chat->emit($run, 'delta', 'Hi', ['n' => 1]);
        $first = $this->chat->events($run->runId, limit: 1);
        $rest = $this->chat->events($run->runId, $first->cursor);
        self::assertSame([true, false], [$first->hasMore, $rest->hasMore]);
        self::assertSame(['Hi', ['n' => 1]], [$rest->items[0]->message, $rest->items[0]->metadata]);

        $types = [];
        foreach ($this->chat->follow($run->runId) as $event) {
            $types[] = $event->type;
            if ($event->type === 'delta') {
                $this->chat->finish($run);
            }
        }
        self::assertSame(['run_started', 'delta', 'run_finished'], $types);
    }

    public function testNackedMessagesComeBackAndAckedOnesDoNot(): void
    {
        $this->chat->send($this->session, 'one');
        $first = $this->chat->claim($this->session, ackSeconds: 60);
        $this->chat->nack($first);
        self::assertRefused(ConflictException::class, 'claim_expired', fn () => $this->chat->ack($first));

        $second = $this->chat->claim($this->session, ackSeconds: 60);
        self::assertSame([2, 1], [$second->messages[0]->attempt, $this->chat->getSession($this->session)->inFlight]);
        $this->chat->ack($second);
        $this->chat->ack($this->chat->claim($this->session, ackSeconds: 60));
        $session = $this->chat->getSession($this->session);
        self::assertSame([0, 0], [$session->queued, $session->inFlight]);
    }

    public function testCarriesAwkwardIdsAndValuesUnchanged(): void
    {
        $context = ['z' => PHP_INT_MAX, 'a' => 1.0, 'path' => 'C:\\a/b', 'none' => null];
        foreach (['a/b?c#d&e f', '100%', '%2F', '日本語 🎉', '../x', '0'] as $id) {
            $session = $this->chat->createSession("$id$this->owner");
            $this->chat->startRun($session, "$id$this->owner");
            $this->chat->enqueue($session, $id, 'helper', [['url' => 'a.png']], $context);
            $got = $this->chat->claim($session)->messages[0];
            self::assertSame(
                [$session, $id, 'helper', [['url' => 'a.png']], $context],
                [$got->sessionId, $got->message, $got->agent, $got->attachments, $got->clientContext],
            );
            self::assertSame($session, $this->chat->getRun("$id$this->owner")->sessionId);
        }
    }

    public function testRefusesWhatItCannotSendFaithfully(): void
    {
        $run = $this->chat->send($this->session, 'taken')->run;
        $plainClaim = $this->chat->claim($this->session);
        $calls = [
            'must not be empty' => fn () => $this->chat->getRun(' '),
            '".."' => fn () => $this->chat->withdraw($this->session, '..'),
            'control character' => fn () => $this->client->forOwner('user', "7\r\nRunctl-Site: 2"),
            'colon' => fn () => $this->client->forOwner('user:7', 'x'),
            'UTF-8' => fn () => $this->chat->enqueue($this->session, "\xff"),
            'no claim token' => fn () => $this->chat->finish($this->chat->getRun($run->runId)),
            'ackSeconds' => fn () => $this->chat->nack($plainClaim),
            'URL' => fn () => new Client('127.0.0.1:8420', 'key'),
            'key is empty' => fn () => new Client(getenv('TEST_URL'), "\n"),
        ];
        foreach ($calls as $cause => $call) {
            $refusal = self::assertRefused(InvalidRequestException::class, 'invalid_request', $call);
            self::assertStringContainsString($cause, $refusal->getMessage());
            self::assertSame(0, $refusal->status);
        }
    }

    public function testReportsAFullQueueWithoutRetrying(): void
    {
        $this->chat->startRun($this->session);
        $chat = $this->faultyChat('pass');
        $sent = 0;
        self::assertRefused(TooManyRequestsException::class, 'queue_full', function () use ($chat, &$sent): void {
            while (++$sent < 20) {
                $chat->enqueue($this->session, str_repeat('a', 1_000_000));
            }
        });
        self::assertSame($sent, $this->attempts());
    }

    public function testListsAndErasesSessions(): void
    {
        $team = $this->chat->inWorkspace('team', $this->owner);
        $session = $team->createSession();
        $run = $team->finish($team->send($session, 'left behind')->run);

        [$listed] = [...$this->client->sessions(SessionState::Unattended, "team:$this->owner")];
        self::assertSame([$session, 'user', $this->owner], [$listed->sessionId, $listed->ownerType, $listed->ownerKey]);
        $team->eraseSession($session);
        self::assertRefused(NotFoundException::class, 'not_found', fn () => $team->getRun($run->runId));
    }

    public function testMakesABrowserToken(): void
    {
        $token = $this->chat->browserToken($this->session, 600);
        self::assertEqualsWithDelta(time() + 600, $token->expiresAt->getTimestamp(), 120);
        $browser = (new Client(getenv('TEST_URL'), $token->token))->unowned();
        self::assertSame($this->session, $browser->getSession($this->session)->sessionId);
    }

    public function testKeepsTheKeyOutOfDumps(): void
    {
        $this->client->ping();
        self::assertStringNotContainsString(getenv('TEST_KEY'), print_r([$this->client, $this->chat], true));
    }
}
