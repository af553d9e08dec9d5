<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\ConflictException;
use Runctl\Lease;
use Runctl\LeaseStatus;
use Runctl\LockedException;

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
}
