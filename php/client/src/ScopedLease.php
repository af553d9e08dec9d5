<?php

declare(strict_types=1);

namespace Runctl;

use Runctl\Process\ExitHook;
use Runctl\Process\Pid;

/**
 * The lease of one Client::withLease(), or a slot of withSlots(), which is released however the work ends.
 *
 * @internal
 */
final class ScopedLease
{
    /** @var array<string, self> By grant, so that work may refresh or release through any Client. */
    private static array $held = [];

    /** @param float $safeUntil The now() before which the lease cannot have expired. */
    public function __construct(private readonly Client $client, private Lease $lease, private float $safeUntil)
    {
    }

    /** Seconds on the monotonic clock. */
    public static function now(): float
    {
        return hrtime(true) / 1e9;
    }

    /** How many leases this process holds for work that is in progress. */
    public static function count(): int
    {
        return count(self::$held);
    }

    public static function noteRefresh(Lease $lease, float $safeUntil): void
    {
        $scope = self::$held[self::keyOf($lease)] ?? null;
        if ($scope !== null) {
            $scope->lease = $lease;
            $scope->safeUntil = max($scope->safeUntil, $safeUntil);
        }
    }

    public static function noteRelease(Lease $lease): void
    {
        unset(self::$held[self::keyOf($lease)]);
    }

    /** @param Client $atExit Makes the release if the process ends during $work. */
    public function run(callable $work, Client $atExit): mixed
    {
        $pid = new Pid();
        $hook = new ExitHook("release the lease {$this->lease->name}", fn () => $this->release($atExit));
        self::$held[self::keyOf($this->lease)] = $this;
        try {
            $result = $work($this->lease);
            if ($pid->isCurrent()) {
                $this->checkExclusive();
            }
            return $result;
        } finally {
            if ($pid->isCurrent()) {
                $this->release($this->client);
            }
            self::noteRelease($this->lease);
            $hook->remove();
        }
    }

    /** The slots of one grant share their token. */
    private static function keyOf(Lease $lease): string
    {
        return "$lease->token\0$lease->name";
    }

    /** Throws unless the work had the lease to itself. */
    private function checkExclusive(): void
    {
        // The monotonic clock stops while the machine is suspended, and the wall clock may not be the database's.
        $inTime = self::now() < $this->safeUntil && new \DateTimeImmutable() < $this->lease->expiresAt;
        if ($inTime || !isset(self::$held[self::keyOf($this->lease)])) {
            return;
        }
        // An expired grant stays, with its fence, until another replaces it.
        $current = $this->client->getLease($this->lease->name);
        if ($current->status === LeaseStatus::Unlocked || $current->fence !== $this->lease->fence) {
            $cause = "The work outlasted the lease {$this->lease->name}, and another caller took it (lease_lost)";
            throw new ConflictException($cause, 'lease_lost', 409);
        }
    }

    private function release(Client $client): void
    {
        try {
            $client->releaseLease($this->lease);
        } catch (RunctlException $e) {
            // An unreleased lease expires by itself, which is no reason to lose the work's result or exception.
            if ($e->errorCode !== 'lease_lost') {
                Log::failure("release the lease {$this->lease->name}", $e);
            }
        }
    }
}
