<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\ConflictException;
use Runctl\Lease;
use Runctl\LeaseStatus;
use Runctl\LockedException;
use Runctl\UnavailableException;

final class LeaseTest extends ClientTestCase
{
    public function testWithLeaseExcludesOthersAndReturnsTheResult(): void
    {
        $name = self::unique();
        $refusal = $this->client->withLease($name, 30, fn () => self::assertRefused(
            LockedException::class,
            'lease_held',
            fn () => $this->faultyClient('pass')->withLease($name, 30, fn () => self::fail('Two holders.')),
        ), holder: 'cron');

        self::assertSame(['cron', 1], [$refusal->problem['holder'], $this->attempts()]);
        self::assertGreaterThan(0, $refusal->retryAfter);
        self::assertSame(LeaseStatus::Unlocked, $this->client->getLease($name)->status);
    }

    public function testWithLeaseReleasesOnAnException(): void
    {
        $name = self::unique();
        $this->expectException(\DomainException::class);
        try {
            $this->client->withLease($name, 30, fn () => throw new \DomainException());
        } finally {
            self::assertSame(LeaseStatus::Unlocked, $this->client->getLease($name)->status);
        }
    }

    public function testWithLeaseKeepsTheResultIfTheReleaseFails(): void
    {
        self::assertSame(42, $this->faultyClient('pass,busy', retryFor: 0)->withLease(self::unique(), 30, fn () => 42));
    }

    /** @group curl-only */
    public function testWithLeaseReportsWorkThatOverlappedTheNextHolder(): void
    {
        $name = self::unique();
        $outlast = fn () => $this->client->acquireLease($name, 30, waitSeconds: 30);
        $work = fn () => $this->client->withLease($name, 1, function () use ($outlast): void {
            sleep(1);
            $outlast();
        });
        self::assertRefused(ConflictException::class, 'lease_lost', $work);
        self::assertSame(LeaseStatus::Held, $this->client->getLease($name)->status);
    }

    /** @group curl-only */
    public function testWithLeaseReportsAHolderThatCameAndWent(): void
    {
        $outlast = fn () => $this->client->withLease($this->owner, 30, fn () => null, waitSeconds: 30);
        $work = fn () => $this->client->withLease($this->owner, 1, $outlast);
        self::assertRefused(ConflictException::class, 'lease_lost', $work);
    }

    /** @group curl-only */
    public function testWithLeaseReturnsIfNobodyTookTheExpiredLease(): void
    {
        self::assertSame(42, $this->client->withLease($this->owner, 1, fn () => $this->outlastASecond() ?? 42));
        self::assertSame(LeaseStatus::Unlocked, $this->client->getLease($this->owner)->status);
    }

    /** @group curl-only */
    public function testWithLeaseReturnsIfTheWorkRefreshedOrReleased(): void
    {
        $release = function (Lease $lease): int {
            $this->client->releaseLease($lease);
            return $this->outlastASecond() ?? $this->outlastASecond() ?? 42;
        };
        $refresh = function (Lease $lease) use ($release): int {
            $this->client->refreshLease($lease, 300);
            return $this->client->withLease($this->session, 2, $release);
        };

        self::assertSame(42, $this->client->withLease($this->owner, 2, $refresh));
    }

    /** @group curl-only */
    public function testWithLeaseThrowsIfItCannotTellWhetherItWasAlone(): void
    {
        $client = $this->faultyClient('pass,busy', retryFor: 0);
        $work = fn () => $client->withLease($this->owner, 1, fn () => $this->outlastASecond());
        self::assertRefused(UnavailableException::class, 'storage_unavailable', $work);
    }

    public function testWithLeaseLogsAFailedRelease(): void
    {
        $client = $this->faultyClient('pass,busy', retryFor: 0);
        $log = self::logOf(fn () => $client->withLease($this->owner, 30, fn () => 42));
        self::assertStringContainsString("could not release the lease $this->owner: injected", $log);
    }

    public function testRefreshesAndSwapsOnlyWhileHeld(): void
    {
        $key = self::unique();
        $lease = $this->client->acquireLease($key, 30, metadata: ['job' => 5]);
        self::assertGreaterThan($lease->expiresAt, $this->client->refreshLease($lease, 300)->expiresAt);
        self::assertSame(['job' => 5], $this->client->getLease($key)->metadata);

        self::assertNull($this->client->getValue($key));
        $swap = fn () => $this->client->swap($lease, $key, null, 'one');
        $swap();
        self::assertRefused(ConflictException::class, 'value_changed', $swap);
        $this->client->releaseLease($lease);
        $lateSwap = fn () => $this->client->swap($lease, $key, 'one', 'two');
        self::assertRefused(ConflictException::class, 'lease_lost', $lateSwap);
        self::assertSame('one', $this->client->getValue($key));
        self::assertGreaterThan($lease->fence, $this->client->acquireLease($key, 30)->fence);
    }

    public function testTakesEverySlotOrNone(): void
    {
        $limits = ['site' => 2, 'model' => 1];
        $pool = self::unique();
        $acquire = fn () => $this->client->acquireSlots($limits, 30, pool: $pool);
        $slots = $acquire();
        self::assertSame(['site', 'model'], array_keys($slots));
        $refusal = self::assertRefused(LockedException::class, 'slots_full', $acquire);
        self::assertSame('model', $refusal->problem['scope']);

        array_map($this->client->releaseLease(...), $slots);
        self::assertContainsOnlyInstancesOf(Lease::class, $acquire());
    }

    public function testListsLeasesAcrossPages(): void
    {
        $names = [];
        foreach (array_chunk(range(1, 120), 10) as $scopes) {
            $slots = $this->client->acquireSlots(array_fill_keys($scopes, 1), 300, pool: $this->owner);
            $names = [...$names, ...array_column($slots, 'name')];
        }
        $listed = array_column(iterator_to_array($this->faultyClient('pass')->leases()), 'name');
        self::assertSame([], array_diff($names, $listed));
        self::assertGreaterThan(1, $this->attempts(), 'The leases fit one page, so paging went untested.');
    }

    /** Returns once a lease of one second, taken now, has expired by the database's clock. */
    private function outlastASecond(): void
    {
        $this->client->acquireLease($name = self::unique(), 1);
        $this->client->acquireLease($name, 1, waitSeconds: 30);
    }

    public function testWithSlotsHoldsEverySlotAndReleasesThemHoweverItEnds(): void
    {
        $limits = [self::unique() => 1, self::unique() => 1];
        $work = function (array $slots) use ($limits): array {
            self::assertRefused(LockedException::class, 'slots_full', fn () => $this->client->acquireSlots($limits, 9));
            return array_keys($slots);
        };
        self::assertEqualsCanonicalizing(array_keys($limits), $this->client->withSlots($limits, 300, $work));
        $failing = fn () => $this->client->withSlots($limits, 300, self::throwing(new LockedException('', 'mine')));
        self::assertRefused(LockedException::class, 'mine', $failing);
        self::assertCount(2, $this->client->acquireSlots($limits, 9));
    }
}
