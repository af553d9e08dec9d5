<?php

declare(strict_types=1);

namespace Runctl\Http;

use Runctl\RunctlException;

/**
 * How long a job's calls wait for a server that is away. They share one window, which any answer renews.
 *
 * @internal
 */
final class RetryWindow
{
    /** An outage of a minute, and the time to come back from it. */
    private const SECONDS = 90.0;
    private const PAUSE_SECONDS = 2.0;
    /** After this long with no call, a failure may well be another outage. */
    private const FORGET_SECONDS = 30.0;

    private ?float $awaySince = null;
    private float $nextTry = -INF;
    private bool $waits = true;

    /** Notes a failure, and returns the time until which the call is to be tried again. */
    public function noteFailure(float $retryFor): float
    {
        $now = self::now();
        if ($this->awaySince === null || $now > $this->nextTry + self::FORGET_SECONDS) {
            $this->awaySince = $now;
        }
        $this->nextTry = $now + self::PAUSE_SECONDS;
        return $this->waits ? max($now + $retryFor, $this->awaySince + self::SECONDS) : $now;
    }

    public function noteAnswer(): void
    {
        $this->awaySince = null;
        $this->nextTry = -INF;
    }

    /**
     * For calls that can as well be made later. While the server is away they are tried now and then, and fail in
     * silence, so that a handler goes on reading its model's reply. They throw once the window has passed.
     */
    public function withoutWaiting(\Closure $calls): void
    {
        if (self::now() < $this->nextTry) {
            return;
        }
        $this->waits = false;
        try {
            $calls();
        } catch (RunctlException $e) {
            if ($this->awaySince === null || self::now() > $this->awaySince + self::SECONDS) {
                throw $e;
            }
        } finally {
            $this->waits = true;
        }
    }

    private static function now(): float
    {
        return hrtime(true) / 1e9;
    }
}
