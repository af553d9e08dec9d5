<?php

declare(strict_types=1);

namespace Runctl;

use Runctl\Http\Connection;
use Runctl\Http\CurlTransport;
use Runctl\Http\Path;
use Runctl\Http\SiteHooks;
use Runctl\Http\Transport;
use Runctl\Http\WordPressTransport;
use Runctl\Work\ServeLoop;

/**
 * A runctl server, as one site sees it: its jobs and leases here, and each owner's conversations through forOwner().
 *
 * Clients are immutable. Every call retries where that is safe, and throws a RunctlException when it fails.
 */
final class Client
{
    public const TIMEOUT = 10.0;
    public const RETRY_FOR = 5.0;
    /** How long a worker may be silent before its run is stalled. */
    public const TTL_SECONDS = 300;

    /** The server waits this long for a site to answer a test wake. */
    private const WAKE_TEST_SECONDS = 10;

    private Connection $connection;

    /**
     * @param float $timeout Seconds allowed for one attempt, on top of any waitSeconds.
     * @param float $retryFor Seconds after a call's first failure in which it may be tried again; 0 never retries.
     *     Otherwise a job's calls wait out an outage for 90 seconds.
     * @param Transport|null $transport By default WordPress's HTTP API if it is loaded, else curl.
     */
    public function __construct(
        string $url,
        #[\SensitiveParameter] string $key,
        float $timeout = self::TIMEOUT,
        float $retryFor = self::RETRY_FOR,
        ?Transport $transport = null,
    ) {
        if (preg_match('~^https?://[^/?#\s]+[^?#\s]*$~iD', $url) !== 1) {
            throw InvalidRequestException::because('The runctl URL must look like http://127.0.0.1:8420.');
        }
        if (trim($key) === '') {
            throw InvalidRequestException::because('The runctl API key is empty.');
        }
        if ($timeout <= 0) {
            throw InvalidRequestException::because('The timeout must be more than 0 seconds.');
        }
        $transport ??= function_exists('wp_remote_request') ? new WordPressTransport() : new CurlTransport();
        $this->connection = (new Connection(rtrim($url, '/'), $transport, $timeout, $retryFor))
            ->withHeader('Authorization', 'Bearer ' . trim($key))
            ->withHeader('Runctl-Key', trim($key)); // Some hosts strip Authorization.
    }

    /** The same server, for another site of a WordPress network. */
    public function forSite(int $siteId): self
    {
        $copy = clone $this;
        $copy->connection = $this->connection->withHeader('Runctl-Site', (string) $siteId);
        return $copy;
    }

    /** The conversations of one owner, such as ('user', 7). */
    public function forOwner(string $type, string|int $key): Chat
    {
        return new Chat($this->connection->withPair('Runctl-Owner', $type, $key));
    }

    /** Conversations that have no owner, which the server accepts only with --allow-unowned. */
    public function unowned(): Chat
    {
        return new Chat($this->connection);
    }

    /**
     * Every owner's sessions on this site, or in a workspace written as `type:id`. Pages are fetched as you iterate.
     *
     * @return \Generator<int, Session>
     */
    public function sessions(?SessionState $state = null, ?string $workspace = null): \Generator
    {
        $connection = $this->connection;
        if ($workspace !== null) {
            $connection = $connection->withHeader('Runctl-Workspace', $workspace);
        }
        return (new Chat($connection))->sessions($state);
    }

    /**
     * The sessions of every site and workspace. Pages are fetched as you iterate.
     *
     * @return \Generator<int, Session>
     */
    public function allSessions(?SessionState $state = null): \Generator
    {
        return Page::walk(fn (?string $cursor): Page => $this->sessionPage($state, $cursor, all: true));
    }

    /**
     * One page of the site's own sessions or, with $all, of every site and workspace. It may be short or empty.
     *
     * @param string|null $sessionId Lists only the sessions with this id.
     * @return Page<Session>
     */
    public function sessionPage(
        ?SessionState $state = null,
        ?string $cursor = null,
        ?string $sessionId = null,
        bool $all = false,
    ): Page {
        $query = ['state' => $state?->value, 'cursor' => $cursor, 'session_id' => $sessionId];
        $reply = $this->connection->call('GET', '/v1/sessions', $query + ['all' => $all ? 'true' : null]);
        return Page::fromArray($reply, 'sessions', Session::fromArray(...));
    }

    /**
     * Takes the site's next job and works it, as Job::work() describes. Returns whether there was one.
     *
     * @param callable(Message, Worker): mixed $handler
     * @param int $ttlSeconds The longest that $handler may go without calling the Worker.
     */
    public function answer(callable $handler, int $waitSeconds = 0, int $ttlSeconds = self::TTL_SECONDS): bool
    {
        $job = $this->take($waitSeconds, $ttlSeconds);
        $job?->work($handler);
        return $job !== null;
    }

    /**
     * Answers the site's jobs, one after another, in a process that a supervisor restarts. It waits out an outage.
     *
     * It returns between two jobs: after SIGTERM, SIGINT, SIGHUP or SIGQUIT, or once a limit is reached.
     * A second signal fails the job in hand and ends the process.
     *
     * @param callable(Message, Worker): mixed $handler
     * @return int How many jobs it worked.
     */
    public function serve(
        callable $handler,
        int $maxJobs = 1000,
        int $maxMemoryMb = 100,
        int $ttlSeconds = self::TTL_SECONDS,
    ): int {
        $loop = new ServeLoop($this, $maxJobs, $maxMemoryMb, $ttlSeconds);
        return SiteHooks::bypassDuring(fn (): int => $loop->run($handler));
    }

    /**
     * Starts the site's next job, if there is one, for a caller that has something to do before Job::work().
     *
     * @param string|null $wakeId The `webhook-id` of the wake that asked for this take.
     */
    public function take(int $waitSeconds = 0, int $ttlSeconds = self::TTL_SECONDS, ?string $wakeId = null): ?Job
    {
        $fields = ['wait_seconds' => $waitSeconds, 'ttl_seconds' => $ttlSeconds, 'wake_id' => $wakeId];
        try {
            $reply = $this->connection->withIdempotencyKey()->postForJson('/v1/jobs/take', $fields);
        } catch (ConflictException $e) {
            // A reply was lost, and the job had ended by the retry.
            return $e->errorCode === 'claim_expired' ? null : throw $e;
        }
        return $reply === '' ? null : new Job($this->connection, $reply, $ttlSeconds);
    }

    /**
     * The site's model calls, by UTC day and newest first.
     *
     * @return list<DailyUsage>
     */
    public function usage(?int $days = null): array
    {
        return (new Chat($this->connection))->usage($days);
    }

    public function status(): ServerStatus
    {
        return ServerStatus::fromArray($this->connection->call('GET', '/v1/status'));
    }

    /**
     * Has the server send this site a wake that is good for no job, and tells how the site answered.
     *
     * @throws ConflictException With `wakes_off`, if the server has no --wake-url.
     */
    public function testWake(): WakeTest
    {
        $connection = $this->connection->withExtraTime(self::WAKE_TEST_SECONDS);
        return WakeTest::fromArray($connection->call('POST', '/v1/wakes/test'));
    }

    /** Returns if the server can reach its database, and throws if not. It does not check the key. */
    public function ping(): void
    {
        $this->connection->call('GET', '/readyz');
    }

    /**
     * Runs $work while holding a lease, and releases the lease however $work or the process ends.
     *
     * @template T
     * @param callable(Lease): T $work Must end, or call refreshLease(), within $ttlSeconds.
     * @return T
     * @throws LockedException If another caller holds the lease; $work has not run.
     * @throws ConflictException If $work outlasted the lease and another caller took it; $work has run.
     * @throws UnavailableException Also if $work outlasted the lease, and the server cannot say whether one did.
     */
    public function withLease(
        string $name,
        int $ttlSeconds,
        callable $work,
        ?int $waitSeconds = null,
        ?string $holder = null,
    ): mixed {
        $safeUntil = ScopedLease::now() + $ttlSeconds;
        $lease = $this->acquireLease($name, $ttlSeconds, $waitSeconds, $holder);
        return (new ScopedLease($this, $lease, $safeUntil))->run($work, $this->forExit());
    }

    /**
     * Runs $work while holding one slot in every scope, with the guarantees and exceptions of withLease().
     *
     * @template T
     * @param array<string, int> $limits How many slots each scope has, such as ['site' => 3, 'openai' => 2].
     * @param callable(array<string, Lease>): T $work Gets the slots by scope.
     * @return T
     */
    public function withSlots(
        array $limits,
        int $ttlSeconds,
        callable $work,
        ?int $waitSeconds = null,
        ?string $holder = null,
        ?string $pool = null,
    ): mixed {
        $safeUntil = ScopedLease::now() + $ttlSeconds;
        $slots = $this->acquireSlots($limits, $ttlSeconds, $waitSeconds, $holder, $pool);
        $run = static fn (): mixed => $work($slots);
        foreach ($slots as $slot) {
            $run = fn (): mixed => (new ScopedLease($this, $slot, $safeUntil))->run($run, $this->forExit());
        }
        return $run();
    }

    /**
     * @param string|null $holder A label that refused callers see.
     * @param array<string, mixed>|null $metadata
     * @throws LockedException If the lease is still held after $waitSeconds.
     */
    public function acquireLease(
        string $name,
        int $ttlSeconds,
        ?int $waitSeconds = null,
        ?string $holder = null,
        ?array $metadata = null,
    ): Lease {
        return Lease::fromArray($this->connection->call('POST', Path::of('/v1/leases/%s/acquire', $name), [
            'token' => Connection::random(),
            'ttl_seconds' => $ttlSeconds,
            'wait_seconds' => $waitSeconds,
            'holder' => $holder,
            'metadata' => $metadata,
        ]));
    }

    /** @throws ConflictException If the lease has expired or is another's. */
    public function refreshLease(Lease $lease, int $ttlSeconds): Lease
    {
        $safeUntil = ScopedLease::now() + $ttlSeconds;
        $refreshed = Lease::fromArray($this->asHolder($lease, 'refresh', ['ttl_seconds' => $ttlSeconds]));
        ScopedLease::noteRefresh($refreshed, $safeUntil);
        return $refreshed;
    }

    /** @throws ConflictException If another caller holds the lease now. */
    public function releaseLease(Lease $lease): void
    {
        $this->asHolder($lease, 'release');
        ScopedLease::noteRelease($lease);
    }

    /**
     * Frees another holder's lease: exactly the grant whose fence getLease() or leases() showed.
     *
     * @throws ConflictException If the lease has been granted again since.
     */
    public function forceReleaseLease(string $name, int $fence): void
    {
        $this->connection->call('POST', Path::of('/v1/leases/%s/release', $name), ['fence' => $fence]);
    }

    /**
     * Sets $key to $value if it is $expected (null: absent) and the lease is still held, atomically.
     *
     * @throws ConflictException With `lease_lost` or `value_changed`.
     */
    public function swap(Lease $lease, string $key, ?string $expected, string $value): void
    {
        $this->asHolder($lease, 'swap', ['key' => $key, 'expected' => $expected, 'value' => $value], repeatable: false);
    }

    /** What swap() last stored under $key, or null. */
    public function getValue(string $key): ?string
    {
        return $this->connection->call('GET', Path::of('/v1/values/%s', $key))['value'];
    }

    public function getLease(string $name): LeaseInfo
    {
        return LeaseInfo::fromArray($this->connection->call('GET', Path::of('/v1/leases/%s', $name)));
    }

    /**
     * The site's leases. Pages are fetched as you iterate.
     *
     * @return \Generator<int, LeaseInfo>
     */
    public function leases(): \Generator
    {
        return Page::walk($this->leasePage(...));
    }

    /**
     * One page of leases().
     *
     * @return Page<LeaseInfo>
     */
    public function leasePage(?string $cursor = null): Page
    {
        $reply = $this->connection->call('GET', '/v1/leases', ['cursor' => $cursor]);
        return Page::fromArray($reply, 'leases', LeaseInfo::fromArray(...));
    }

    /**
     * Takes one slot in every scope, or none. Each slot is an ordinary lease, to refresh and release.
     *
     * @param array<string, int> $limits How many slots each scope has, such as ['site' => 3, 'openai' => 2].
     * @return array<string, Lease> By scope.
     * @throws LockedException If a scope is still full after $waitSeconds.
     */
    public function acquireSlots(
        array $limits,
        int $ttlSeconds,
        ?int $waitSeconds = null,
        ?string $holder = null,
        ?string $pool = null,
    ): array {
        $scopes = [];
        foreach ($limits as $scope => $limit) {
            $scopes[] = ['scope' => (string) $scope, 'limit' => $limit];
        }
        $reply = $this->connection->call('POST', '/v1/slots/acquire', [
            'token' => Connection::random(),
            'scopes' => $scopes,
            'ttl_seconds' => $ttlSeconds,
            'wait_seconds' => $waitSeconds,
            'holder' => $holder,
            'pool' => $pool,
        ]);
        return array_map(
            static fn (array $slot): Lease => Lease::fromArray($slot + ['token' => $reply['token']]),
            array_column($reply['leases'], null, 'scope'),
        );
    }

    private function forExit(): self
    {
        $copy = clone $this;
        $copy->connection = $this->connection->forExit();
        return $copy;
    }

    /**
     * @param array<string, mixed> $fields
     * @return array<string, mixed>
     */
    private function asHolder(Lease $lease, string $action, array $fields = [], bool $repeatable = true): array
    {
        $path = Path::of('/v1/leases/%s/%s', $lease->name, $action);
        return $this->connection->call('POST', $path, ['token' => $lease->token] + $fields, $repeatable);
    }
}
