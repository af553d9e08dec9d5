<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\Client;
use Runctl\InvalidRequestException;
use Runctl\Job;
use Runctl\LockedException;
use Runctl\Log;
use Runctl\Message;
use Runctl\OutcomeUnknownException;
use Runctl\Process\ExitHook;
use Runctl\Process\Pid;
use Runctl\TooManyRequestsException;
use Runctl\UnavailableException;
use Runctl\Worker;

/**
 * The loop behind Client::serve().
 *
 * @internal
 */
final class ServeLoop
{
    /** PHP handles a signal only once a take has returned, so this is how long an idle worker needs to stop. */
    private const WAIT_SECONDS = 2;

    private bool $stopping = false;

    public function __construct(
        private readonly Client $client,
        private readonly int $maxJobs,
        private readonly int $maxMemoryMb,
        private readonly int $ttlSeconds,
    ) {
        if ($maxJobs < 1 || $maxMemoryMb < 1) {
            throw InvalidRequestException::because('maxJobs and maxMemoryMb must be at least 1.');
        }
    }

    /** @param callable(Message, Worker): mixed $handler */
    public function run(callable $handler): int
    {
        $pid = new Pid();
        $hook = ExitHook::deferFirstSignal(function (): void {
            $this->stopping = true;
        });
        try {
            $jobs = 0;
            while ($jobs < $this->maxJobs && !$this->stopping && $pid->isCurrent()) {
                $job = $this->take();
                if ($job === null) {
                    continue;
                }
                $job->work($handler);
                $jobs++;
                if (memory_get_usage(true) >= $this->maxMemoryMb << 20) {
                    break;
                }
            }
            return $jobs;
        } finally {
            $hook->remove();
        }
    }

    /** Waits out a server that is down or busy. A refusal, such as a wrong key, is thrown. */
    private function take(): ?Job
    {
        try {
            return $this->client->take(self::WAIT_SECONDS, $this->ttlSeconds);
        } catch (UnavailableException | OutcomeUnknownException | TooManyRequestsException | LockedException $e) {
            Log::failure('take a job', $e);
            if (!$this->stopping) {
                sleep(self::WAIT_SECONDS);
            }
            return null;
        }
    }
}
