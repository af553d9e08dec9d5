<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Client;
use Runctl\Message;
use Runctl\Run;
use Runctl\Worker;

/** A take covers the whole site, so the group `jobs` has a server to itself, and each test erases its session. */
abstract class JobTestCase extends ClientTestCase
{
    protected function tearDown(): void
    {
        $this->chat->eraseSession($this->session);
    }

    /** Waits for a job, and calls $handler with its worker. */
    protected function pass(\Closure $handler, ?Client $client = null): void
    {
        $work = fn (Message $message, Worker $worker) => $handler($worker);
        self::assertTrue(($client ?? $this->client)->answer($work, waitSeconds: 30), 'No job came.');
    }

    protected function latestRun(): Run
    {
        return $this->chat->getRun($this->chat->getSession($this->session)->latestRunId);
    }

    protected function written(): string
    {
        $events = $this->chat->events($this->latestRun()->runId)->items;
        return implode(array_map(fn ($event) => $event->type === 'delta' ? $event->message : '', $events));
    }
}
