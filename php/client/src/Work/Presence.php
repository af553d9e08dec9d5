<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\Http\Connection;
use Runctl\Http\IdleRequest;
use Runctl\Http\Path;
use Runctl\Http\Request;
use Runctl\Log;
use Runctl\Process\Pid;
use Runctl\Run;

/**
 * The idle connection by which the server learns at once that a job's process has died.
 *
 * Nothing here fails a job: without the connection, the job's TTL does the same more slowly.
 *
 * @internal
 */
final class Presence
{
    /** After a try that failed, which may have taken a second itself. */
    private const RETRY_NS = 5_000_000_000;

    private readonly Request $request;
    private readonly Pid $pid;
    private ?IdleRequest $attached = null;
    private int|float $nextTry;

    public function __construct(Connection $connection, Run $run)
    {
        $path = Path::of('/v1/runs/%s/attach', $run->runId);
        $this->request = $connection->request('POST', $path, ['claim_token' => $run->claimToken]);
        $this->pid = new Pid();
        $this->nextTry = INF;
    }

    public function attach(): void
    {
        $this->nextTry = IdleRequest::isPossible($this->request->url) ? -INF : INF;
        $this->renew();
    }

    /** Attaches again if the connection has closed. A forked child only lets go of its copy. */
    public function renew(): void
    {
        if (!$this->pid->isCurrent()) {
            $this->attached = null;
        } elseif (hrtime(true) >= $this->nextTry) {
            self::quietly($this->reopenIfClosed(...));
        }
    }

    /** For the call that gives the job up, after which there is nothing to attach to. */
    public function stopRenewing(): void
    {
        $this->nextTry = INF;
    }

    public function close(): void
    {
        $this->stopRenewing();
        if ($this->attached !== null && $this->pid->isCurrent()) {
            self::quietly($this->attached->close(...));
        }
        $this->attached = null;
    }

    private function reopenIfClosed(): void
    {
        if ($this->attached?->isOpen()) {
            return;
        }
        $this->nextTry = hrtime(true) + self::RETRY_NS;
        // One whose status is late is kept too: to close it would tell the server that the process has died.
        $this->attached = IdleRequest::open($this->request);
        if ($this->attached?->status === 200) {
            $this->nextTry = -INF;
        }
    }

    /** Sockets warn of their failures, and a program's error handler may turn a warning into an exception. */
    private static function quietly(\Closure $call): void
    {
        set_error_handler(static fn (): bool => true);
        try {
            $call();
        } catch (\Error $e) {
            // The host has disabled one of the functions.
            Log::failure('hold a connection open for a job', $e);
        } finally {
            restore_error_handler();
        }
    }
}
