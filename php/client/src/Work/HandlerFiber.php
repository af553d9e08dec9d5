<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\Log;
use Runctl\Process\OutputBuffers;
use Runctl\Process\Pid;
use Runctl\ScopedLease;

/**
 * Runs a handler in a Fiber, so that it can be left in the middle.
 *
 * A Fiber that is dropped runs its `finally` blocks and no `catch`. An exception would be swallowed by the first
 * library that catches Throwable, and exit() would skip `finally`.
 *
 * @internal
 */
final class HandlerFiber
{
    /** @var \WeakReference<\Fiber>|null */
    private ?\WeakReference $fiber = null;
    private readonly Pid $pid;
    private readonly int $leasesAtStart;
    private ?\Closure $handOver = null;
    private bool $left = false;

    public function __construct()
    {
        $this->pid = new Pid();
        $this->leasesAtStart = ScopedLease::count();
    }

    /** Returns whether the handler ran to its end. If it was left, its `finally` blocks have run. */
    public function run(\Closure $handler): bool
    {
        $outputLevel = ob_get_level();
        $fiber = new \Fiber($handler);
        $this->fiber = \WeakReference::create($fiber);
        $fiber->start();
        while ($fiber->isSuspended()) {
            $refusal = $this->tryHandOver();
            if ($refusal === null) {
                $this->drop($fiber);
                OutputBuffers::discardAbove($outputLevel);
                return false;
            }
            $fiber->throw($refusal);
        }
        return true;
    }

    /** Whether the handler has been left, so that what calls now is one of its `finally` blocks. */
    public function isLeft(): bool
    {
        return $this->left;
    }

    /** Calls $handOver and leaves the handler, unless that throws. Returns, with nothing done, where it cannot leave. */
    public function leave(\Closure $handOver): void
    {
        if (!$this->canLeave()) {
            return;
        }
        $this->handOver = $handOver;
        try {
            \Fiber::suspend();
        } catch (\FiberError) {
            // PHP switches no Fiber in a signal handler.
            $this->handOver = null;
        }
    }

    private function canLeave(): bool
    {
        return !$this->left
            && \Fiber::getCurrent() !== null
            && \Fiber::getCurrent() === $this->fiber?->get()
            && $this->pid->isCurrent()
            // Leaving would release the lease in the middle of its work.
            && ScopedLease::count() <= $this->leasesAtStart
            && !in_array('__destruct', array_column(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS), 'function'), true);
    }

    private function tryHandOver(): ?\Throwable
    {
        [$handOver, $this->handOver] = [$this->handOver, null];
        if ($handOver === null) {
            return new \LogicException('A handler must not suspend its own Fiber. Run an event loop inside it.');
        }
        try {
            $handOver();
            return null;
        } catch (\Throwable $refusal) {
            return $refusal;
        }
    }

    private function drop(?\Fiber &$fiber): void
    {
        $this->left = true;
        try {
            $fiber = null;
            if ($this->fiber->get() !== null) {
                gc_collect_cycles(); // The handler has kept its own Fiber.
            }
        } catch (\Throwable $cause) {
            Log::failure('run a finally block of a handler that was left', $cause);
        }
    }
}
