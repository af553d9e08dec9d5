<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\Approver;
use Runctl\Chat;
use Runctl\Run;
use Runctl\RunCancelled;
use Runctl\RunPaused;
use Runctl\RunStatus;

/**
 * Keeps a run alive, and knows whether its handler must stop.
 *
 * PHP has no background thread, so heartbeats go out from the handler's calls. Any other reply does as well as one.
 *
 * @internal
 */
final class RunMonitor
{
    private const HEARTBEAT_INTERVAL_NS = 500_000_000;

    public ?RunPaused $pause = null;

    private int|float $heardAt;
    private bool $cancelling = false;
    private ?\Throwable $deferred = null;

    /** @param \Closure(): (int|float) $clock Monotonic nanoseconds. */
    public function __construct(
        private readonly Chat $chat,
        public readonly Run $run,
        private readonly int $ttlSeconds,
        private readonly RunOutput $output,
        private readonly \Closure $clock,
    ) {
        $this->heardAt = $clock();
    }

    /** Sends a heartbeat now, and returns the run as it is. */
    public function heartbeat(?Approver $retryBy = null): Run
    {
        $run = $this->chat->heartbeat($this->run, $this->ttlSeconds, retryBy: $retryBy);
        $this->note($run->status);
        return $run;
    }

    public function heartbeatIfDue(): void
    {
        if (($this->clock)() - max($this->heardAt, $this->output->repliedAt) >= self::HEARTBEAT_INTERVAL_NS) {
            $this->heartbeat();
        }
    }

    /** Takes the run's status from a reply. */
    public function note(?RunStatus $status): void
    {
        $this->cancelling = $this->cancelling || $status === RunStatus::Cancelling || $status === RunStatus::Cancelled;
        $this->heardAt = ($this->clock)();
    }

    public function isCancelled(): bool
    {
        return $this->cancelling || $this->output->runStatus === RunStatus::Cancelling;
    }

    /** Keeps an exception from a place where it cannot be thrown, for the handler's next call or its end. */
    public function defer(\Throwable $cause): void
    {
        $this->deferred ??= $cause;
    }

    /** Calls $work. What is deferred meanwhile is thrown in place of its result, or of an exception that followed. */
    public function throwingDeferred(\Closure $work): mixed
    {
        try {
            $result = $work();
        } catch (\Throwable $cause) {
            $this->defer($cause);
        }
        $this->throwDeferred();
        return $result;
    }

    /** A handler that has swallowed a cancel or a pause meets it again at its next call. */
    public function unwindIfStopped(): void
    {
        if ($this->isCancelled()) {
            throw new RunCancelled();
        }
        if ($this->pause !== null) {
            throw $this->pause;
        }
        $this->throwDeferred();
    }

    private function throwDeferred(): void
    {
        [$cause, $this->deferred] = [$this->deferred, null];
        if ($cause !== null) {
            throw $cause;
        }
    }
}
