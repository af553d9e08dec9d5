<?php

declare(strict_types=1);

namespace Runctl;

use Runctl\Http\Connection;
use Runctl\Http\Path;
use Runctl\Http\SiteHooks;
use Runctl\Work\EventWriter;
use Runctl\Work\RunOutput;
use Runctl\Work\WorkLoop;

/**
 * One owner's sessions, runs and messages. Get one from Client::forOwner().
 *
 * A session that is missing or another's is a ForbiddenException; such a run is a NotFoundException.
 * Calls that act as a run's worker take the Run that startRun(), send() or adoptRun() gave, for its claim token.
 */
final class Chat
{
    private const FOLLOW_WAIT_SECONDS = 25;
    private const MAX_TURNS_PER_PAGE = 100;

    /** How many runs' writers a long-lived Chat keeps. A run whose writer was dropped gets a new one. */
    private const MAX_WRITERS = 64;

    /** @var array<string, EventWriter> For emit(), by run and token, with the least recently used first. */
    private array $writers = [];
    /** @var list<RunOutput> Of the handlers that are running. */
    private array $outputs = [];

    /**
     * @internal
     * @param (\Closure(): (int|float))|null $clock Monotonic nanoseconds, in place of hrtime().
     */
    public function __construct(private readonly Connection $connection, private readonly ?\Closure $clock = null)
    {
    }

    /** The same owner in an explicit workspace, such as ('team', 42), which all sites of a network share. */
    public function inWorkspace(string $type, string|int $id): self
    {
        return new self($this->connection->withPair('Runctl-Workspace', $type, $id));
    }

    /**
     * Creates a session, unless it is the owner's already, and returns its id. Needs the `builtin` session source.
     *
     * @param bool $temporary The server removes it once it has had no runs or messages for --retention.
     */
    public function createSession(?string $sessionId = null, bool $temporary = false): string
    {
        $fields = ['session_id' => $sessionId ?? Connection::random('session_'), 'temporary' => $temporary ?: null];
        return $this->connection()->call('POST', '/v1/sessions', $fields)['session_id'];
    }

    /** With both optional arguments, waits until the latest run is not $sinceRunId. */
    public function getSession(string $sessionId, ?int $waitSeconds = null, ?string $sinceRunId = null): Session
    {
        return Session::fromArray($this->connection()->call('GET', Path::of('/v1/sessions/%s', $sessionId), [
            'wait_seconds' => $waitSeconds,
            'since_run_id' => $sinceRunId,
        ]));
    }

    /**
     * The owner's sessions. Pages are fetched as you iterate.
     *
     * @return \Generator<int, Session>
     */
    public function sessions(?SessionState $state = null): \Generator
    {
        return Page::walk(fn (?string $cursor): Page => $this->sessionPage($state, $cursor));
    }

    /**
     * One page of sessions(), for work that is spread over several requests.
     *
     * @return Page<Session>
     */
    public function sessionPage(?SessionState $state = null, ?string $cursor = null): Page
    {
        $reply = $this->connection()->call('GET', '/v1/sessions', ['state' => $state?->value, 'cursor' => $cursor]);
        return Page::fromArray($reply, 'sessions', Session::fromArray(...));
    }

    /**
     * The newest turns of a conversation, oldest first. The page's cursor is the $before that leads to older ones.
     *
     * @return Page<Turn>
     */
    public function turns(string $sessionId, ?int $limit = null, ?string $before = null): Page
    {
        $path = Path::of('/v1/sessions/%s/turns', $sessionId);
        $reply = $this->connection()->call('GET', $path, ['limit' => $limit, 'before' => $before]);
        return Page::fromArray(['cursor' => $reply['before'] ?? ''] + $reply, 'turns', Turn::fromArray(...));
    }

    /**
     * Up to $count of the newest turns, oldest first, from as many pages as that takes.
     *
     * @param string|null $before A page's cursor, or a job's run id.
     * @return list<Turn>
     */
    public function lastTurns(string $sessionId, int $count, ?string $before = null): array
    {
        $turns = [];
        while ($before !== '' && count($turns) < $count) {
            $page = $this->turns($sessionId, min($count - count($turns), self::MAX_TURNS_PER_PAGE), $before);
            $turns = [...$page->items, ...$turns];
            $before = $page->cursor;
        }
        return $turns;
    }

    /**
     * The owner's model calls, by UTC day and newest first.
     *
     * @return list<DailyUsage>
     */
    public function usage(?int $days = null): array
    {
        $reply = $this->connection()->call('GET', '/v1/usage', ['days' => $days]);
        return array_map(DailyUsage::fromArray(...), $reply['days']);
    }

    /** Erases the owner's runs, events and messages in a session, even one that the session source has forgotten. */
    public function eraseSession(string $sessionId): void
    {
        $this->connection()->call('DELETE', Path::of('/v1/sessions/%s', $sessionId));
    }

    /**
     * A token with which a browser can follow this session, queue and withdraw messages, and cancel.
     *
     * @param list<string> $allow With `resume`, the browser may also answer a job's pause.
     */
    public function browserToken(string $sessionId, ?int $ttlSeconds = null, array $allow = []): BrowserToken
    {
        $fields = ['session_id' => $sessionId, 'ttl_seconds' => $ttlSeconds, 'allow' => $allow ?: null];
        return BrowserToken::fromArray($this->connection()->call('POST', '/v1/tokens', $fields));
    }

    /**
     * Queues a message for a job to answer. It needs no run, and returns at once.
     *
     * @param list<mixed>|null $attachments
     * @param array<string, mixed>|null $clientContext
     * @param string|null $idempotencyKey Your own, to cover repeats that come from another PHP request.
     */
    public function submit(
        string $sessionId,
        string $message,
        ?string $agent = null,
        ?array $attachments = null,
        ?array $clientContext = null,
        ?string $idempotencyKey = null,
    ): Queued {
        $fields = ['without_run' => true] + self::messageFields($message, $agent, $attachments, $clientContext);
        return $this->queue($sessionId, $fields, $idempotencyKey);
    }

    /**
     * Starts a run. Of all callers that name the same $runId, one succeeds.
     *
     * @param string|null $sessionId Null only reserves the id; to bind it, start again with its id and claim token.
     * @param array<string, mixed>|null $metadata
     * @param int|null $ttlSeconds How long the run may go without a heartbeat or an event before it is stalled.
     * @throws ConflictException With `already_started` or `session_busy`.
     */
    public function startRun(
        ?string $sessionId,
        ?string $runId = null,
        ?array $metadata = null,
        ?int $ttlSeconds = null,
        OnBusy $onBusy = OnBusy::Allow,
        #[\SensitiveParameter] ?string $claimToken = null,
    ): Run {
        // The server takes a repeat with the same id and token for a retry, so both are chosen here.
        return Run::fromArray($this->connection()->call('POST', '/v1/runs', [
            'session_id' => $sessionId,
            'run_id' => $runId ?? Connection::random('run_'),
            'claim_token' => $claimToken ?? Connection::random('claim_'),
            'metadata' => $metadata,
            'ttl_seconds' => $ttlSeconds,
            'on_busy' => $onBusy->value,
        ]));
    }

    /**
     * Queues a message and, in the same transaction, starts a run for it unless the session has an active one.
     *
     * @param list<mixed>|null $attachments
     * @param array<string, mixed>|null $clientContext
     * @param array<string, mixed>|null $metadata For the run, as are $runId and $ttlSeconds.
     * @param string|null $idempotencyKey Your own, to cover repeats that come from another PHP request.
     */
    public function send(
        string $sessionId,
        string $message,
        ?string $agent = null,
        ?array $attachments = null,
        ?array $clientContext = null,
        ?string $runId = null,
        ?array $metadata = null,
        ?int $ttlSeconds = null,
        ?string $idempotencyKey = null,
    ): Sent {
        return Sent::fromArray($this->connection()->withIdempotencyKey($idempotencyKey)->call('POST', '/v1/runs', [
            'session_id' => $sessionId,
            'on_busy' => 'enqueue',
            'run_id' => $runId,
            'metadata' => $metadata,
            'ttl_seconds' => $ttlSeconds,
        ] + self::messageFields($message, $agent, $attachments, $clientContext)));
    }

    /** With both optional arguments, waits until the status is not $sinceStatus. */
    public function getRun(string $runId, ?int $waitSeconds = null, ?RunStatus $sinceStatus = null): Run
    {
        return Run::fromArray($this->connection()->call('GET', Path::of('/v1/runs/%s', $runId), [
            'wait_seconds' => $waitSeconds,
            'since_status' => $sinceStatus?->value,
        ]));
    }

    /** Takes up a run that another process started. A wrong token is refused when it is first used. */
    public function adoptRun(string $runId, #[\SensitiveParameter] string $claimToken): Run
    {
        $reply = $this->connection()->call('GET', Path::of('/v1/runs/%s', $runId));
        return Run::fromArray(['claim_token' => $claimToken] + $reply);
    }

    /**
     * Renews the run's deadline, and returns the run as it is now. $status pauses or resumes it.
     *
     * @param Approver|null $retryBy See Worker::retryOnlyByOperator().
     * @throws ConflictException With `run_finished`, or `status_changed` if the status is not $ifStatus.
     */
    public function heartbeat(
        Run $run,
        ?int $ttlSeconds = null,
        ?RunStatus $status = null,
        ?RunStatus $ifStatus = null,
        ?Approver $retryBy = null,
    ): Run {
        $fields = [
            'ttl_seconds' => $ttlSeconds,
            'status' => $status?->value,
            'if_status' => $ifStatus?->value,
            'retry_by' => $retryBy?->value,
        ];
        // Sent twice, a resume could also pass the run's next pause, and a pause could undo a resume.
        return $this->changeRun($run, 'heartbeat', $fields, repeatable: $status === null);
    }

    /**
     * @param RunStatus|null $status By default completed. $error, $retry and $retryAfterSeconds are refused without it.
     * @param string|null $error Why it failed, for operators, in up to 4 KiB.
     * @param bool|null $retry False fails a job's message with it. Otherwise $retryAfterSeconds may set its delay.
     * @throws ConflictException With `run_finished`, or `queue_not_empty` if $ifDrained and messages remain.
     */
    public function finish(
        Run $run,
        ?RunStatus $status = null,
        bool $ifDrained = false,
        ?string $error = null,
        ?bool $retry = null,
        ?int $retryAfterSeconds = null,
    ): Run {
        return $this->changeRun($run, 'finish', [
            'status' => $status?->value,
            'if_drained' => $ifDrained,
            'error' => $error,
            'retry' => $retry,
            'retry_after_seconds' => $retryAfterSeconds,
        ]);
    }

    /**
     * Asks the run's worker to stop. A paused run is cancelled at once, and a finished one is left alone.
     *
     * @param int|null $graceSeconds The run is cancelled after this time at the latest. A job has 10 by default.
     * @param bool $withdraw Also deletes the session's waiting messages, and those that the run holds.
     */
    public function cancel(string $runId, ?int $graceSeconds = null, bool $withdraw = false): Run
    {
        $fields = ['grace_seconds' => $graceSeconds, 'withdraw' => $withdraw ?: null];
        return Run::fromArray($this->connection()->call('POST', Path::of('/v1/runs/%s/cancel', $runId), $fields));
    }

    /**
     * Pauses a job, and voids its claim token. A handler calls Worker::approve() or Worker::pause() instead.
     *
     * @param array<string, mixed> $request
     * @param array<string, mixed> $state
     * @param string|null $step The step that is to record the answer.
     * @return Run It is cancelled, and has no pause, if a cancel was asked or a newer message has superseded the job.
     */
    public function pause(
        Run $run,
        array $request = [],
        array $state = [],
        RunStatus $status = RunStatus::ApprovalRequired,
        ?string $step = null,
        ?Approver $approver = null,
    ): Run {
        $path = Path::of('/v1/runs/%s/pause', $run->runId);
        return Run::fromArray($this->connection()->withIdempotencyKey()->call('POST', $path, [
            'claim_token' => self::tokenOf($run),
            'status' => $status->value,
            'request' => (object) $request,
            'state' => (object) $state,
            'step' => $step,
            'approver' => $approver?->value,
        ]));
    }

    /**
     * Answers a job's pause, after which the next take goes on with it.
     *
     * @param array<string, mixed> $answer
     * @throws ConflictException With `status_changed`, if that pause has been answered or the job has ended.
     */
    public function resume(string $runId, string $pauseId, array $answer = []): Run
    {
        $path = Path::of('/v1/runs/%s/resume', $runId);
        $fields = ['pause_id' => $pauseId, 'answer' => (object) $answer];
        return Run::fromArray($this->connection()->withIdempotencyKey()->call('POST', $path, $fields));
    }

    /**
     * Appends a progress event, which also renews the run's deadline.
     *
     * A message too long for one event is split between characters, into several with the same type and metadata.
     *
     * @param array<string, mixed>|null $metadata
     * @return Event The last one appended.
     */
    public function emit(Run $run, string $type, ?string $message = null, ?array $metadata = null): Event
    {
        $this->flushText();
        $key = "$run->runId\0$run->claimToken";
        $writer = $this->writers[$key] ?? $this->newWriter($run);
        unset($this->writers[$key]);
        $this->writers = array_slice($this->writers, 1 - self::MAX_WRITERS) + [$key => $writer];
        return Event::fromArray($writer->append($type, $message, $metadata));
    }

    /**
     * The run's events after $cursor. The page's cursor fetches later ones, also when there are none yet.
     *
     * @return Page<Event>
     */
    public function events(string $runId, ?string $cursor = null, ?int $limit = null, ?int $waitSeconds = null): Page
    {
        $query = ['cursor' => $cursor, 'limit' => $limit, 'wait_seconds' => $waitSeconds];
        $reply = $this->connection()->call('GET', Path::of('/v1/runs/%s/events', $runId), $query);
        return Page::fromArray($reply, 'events', Event::fromArray(...));
    }

    /**
     * Yields all of the run's events as they happen, and ends with `run_finished`.
     *
     * @return \Generator<int, Event>
     */
    public function follow(string $runId): \Generator
    {
        $cursor = null;
        do {
            $page = $this->events($runId, $cursor, waitSeconds: self::FOLLOW_WAIT_SECONDS);
            foreach ($page->items as $event) {
                yield $event;
                if ($event->type === 'run_finished') {
                    return;
                }
            }
            $cursor = $page->cursor;
            // A run that PHP stored may have ended with no closing event.
        } while ($page->items !== [] || !$this->hasEndedAt($runId, $cursor));
    }

    /**
     * Queues a message for $runId, by default the session's latest run.
     *
     * @param list<mixed>|null $attachments
     * @param array<string, mixed>|null $clientContext
     * @param string|null $idempotencyKey Your own, to cover repeats that come from another PHP request.
     * @throws NotFoundException If the session has no such run; send() and submit() need none.
     */
    public function enqueue(
        string $sessionId,
        string $message,
        ?string $agent = null,
        ?array $attachments = null,
        ?array $clientContext = null,
        ?string $runId = null,
        ?string $idempotencyKey = null,
    ): Queued {
        $fields = ['run_id' => $runId] + self::messageFields($message, $agent, $attachments, $clientContext);
        return $this->queue($sessionId, $fields, $idempotencyKey);
    }

    /**
     * The waiting messages, without taking them.
     *
     * @return list<Message>
     */
    public function messages(string $sessionId): array
    {
        return $this->listMessages($sessionId, null);
    }

    /**
     * The messages that no job could answer. Each has a `reason`, and may be retried or withdrawn.
     *
     * @return list<Message>
     */
    public function failedMessages(string $sessionId): array
    {
        return $this->listMessages($sessionId, 'failed');
    }

    /**
     * Puts a failed message at the back of the queue, for a first attempt.
     *
     * @throws NotFoundException If the session has no such failed message.
     */
    public function retry(string $sessionId, string $queuedMessageId): Queued
    {
        $path = Path::of('/v1/sessions/%s/messages/%s/retry', $sessionId, $queuedMessageId);
        // A repeat would not find the message that we have just retried.
        return Queued::fromArray($this->connection()->call('POST', $path, repeatable: false));
    }

    /**
     * Deletes a message that waits or has failed.
     *
     * @throws NotFoundException If the message has been claimed or taken.
     */
    public function withdraw(string $sessionId, string $queuedMessageId): void
    {
        $path = Path::of('/v1/sessions/%s/messages/%s', $sessionId, $queuedMessageId);
        // A repeat would report our own withdrawal as "claimed".
        $this->connection()->call('DELETE', $path, repeatable: false);
    }

    /**
     * Takes waiting messages, oldest first.
     *
     * @param int|null $ackSeconds If given, the messages go back unless acked in time. If not, they are taken for good.
     * @param Run|null $run Ties the claim to a run, whose heartbeats renew it and whose end returns what is unacked.
     */
    public function claim(
        string $sessionId,
        ?int $limit = null,
        ?int $waitSeconds = null,
        ?int $ackSeconds = null,
        ?Run $run = null,
    ): Claim {
        $path = Path::of('/v1/sessions/%s/claim', $sessionId);
        return Claim::fromArray($sessionId, $this->connection()->withIdempotencyKey()->call('POST', $path, [
            'limit' => $limit,
            'wait_seconds' => $waitSeconds,
            'ack_seconds' => $ackSeconds,
            'run_id' => $run?->runId,
            'claim_token' => $run === null ? null : self::tokenOf($run),
        ]));
    }

    /**
     * Marks a claim's messages as handled. An empty claim needs no ack, and is ignored.
     *
     * @throws ConflictException With `claim_expired`, if the messages have gone back.
     */
    public function ack(Claim $claim): void
    {
        $this->closeClaim($claim, 'ack');
    }

    /** Puts a claim's messages back at the head of the queue, unless they are back already. */
    public function nack(Claim $claim): void
    {
        try {
            $this->closeClaim($claim, 'nack');
        } catch (ConflictException $e) {
            if ($e->errorCode !== 'claim_expired') {
                throw $e;
            }
        }
    }

    /**
     * Hands the session's messages to $handler, one at a time and in order, and finishes the run once none is left.
     *
     * A cancel ends the run as `cancelled`, and drops the message in hand. If $handler throws, the run ends as
     * `failed`, the message goes back for the next run, and the exception is thrown on. The run also fails if the
     * process ends. If $handler leaves the run paused, the message goes back for when it is resumed and worked again.
     *
     * @param callable(Message, Worker): mixed $handler
     * @param int $ttlSeconds The longest that $handler may go without calling the Worker.
     * @return Run The paused or ended run, which may also be `interrupted` or `stalled`.
     */
    public function work(Run $run, callable $handler, int $ttlSeconds = Client::TTL_SECONDS): Run
    {
        $clock = $this->clock ?? static fn (): int|float => hrtime(true);
        $output = new RunOutput($this->newWriter($run), $clock);
        $loop = new WorkLoop($this->connection, $run, $output, $ttlSeconds, $clock);
        return $this->whileWriting($output, fn (): Run => $loop->run($handler));
    }

    /**
     * Does a worker's $work. Meanwhile each call of this Chat first sends the text that $output holds.
     *
     * @internal
     */
    public function whileWriting(RunOutput $output, \Closure $work): mixed
    {
        $this->flushText();
        $this->outputs[] = $output;
        try {
            return SiteHooks::bypassDuring($work);
        } finally {
            $this->outputs = array_values(array_filter($this->outputs, fn (RunOutput $o): bool => $o !== $output));
        }
    }

    /** The connection for a call, which must not overtake the text that a handler has written. */
    private function connection(): Connection
    {
        $this->flushText();
        return $this->connection;
    }

    private function flushText(): void
    {
        foreach ($this->outputs as $output) {
            $output->flush();
        }
    }

    private function newWriter(Run $run): EventWriter
    {
        return new EventWriter($this->connection, $run->runId, self::tokenOf($run));
    }

    /** @param array<string, mixed> $fields */
    private function queue(string $sessionId, array $fields, ?string $idempotencyKey): Queued
    {
        $connection = $this->connection()->withIdempotencyKey($idempotencyKey);
        return Queued::fromArray($connection->call('POST', Path::of('/v1/sessions/%s/messages', $sessionId), $fields));
    }

    /** @return list<Message> */
    private function listMessages(string $sessionId, ?string $state): array
    {
        $path = Path::of('/v1/sessions/%s/messages', $sessionId);
        $reply = $this->connection()->call('GET', $path, ['state' => $state]);
        return array_map(Message::fromArray(...), $reply['messages']);
    }

    private function hasEndedAt(string $runId, string $cursor): bool
    {
        return $this->getRun($runId)->status->isTerminal() && $this->events($runId, $cursor)->items === [];
    }

    /** @param array<string, mixed> $fields */
    private function changeRun(Run $run, string $action, array $fields, bool $repeatable = true): Run
    {
        $path = Path::of('/v1/runs/%s/%s', $run->runId, $action);
        $token = ['claim_token' => self::tokenOf($run)];
        return Run::fromArray($token + $this->connection()->call('POST', $path, $token + $fields, $repeatable));
    }

    private function closeClaim(Claim $claim, string $action): void
    {
        if ($claim->messages === []) {
            return;
        }
        $path = Path::of('/v1/sessions/%s/%s', $claim->sessionId, $action);
        $this->connection()->call('POST', $path, [
            'claim_id' => $claim->claimId ?? throw InvalidRequestException::because(
                "These messages were taken for good. Claim with ackSeconds to $action them.",
            ),
        ]);
    }

    private static function tokenOf(Run $run): string
    {
        return $run->claimToken ?? throw InvalidRequestException::because(
            'This Run has no claim token. Pass the one that startRun(), send() or adoptRun() returned.',
        );
    }

    /**
     * @param list<mixed>|null $attachments
     * @param array<string, mixed>|null $context
     * @return array<string, mixed>
     */
    private static function messageFields(string $message, ?string $agent, ?array $attachments, ?array $context): array
    {
        return ['message' => $message, 'agent' => $agent, 'attachments' => $attachments, 'client_context' => $context];
    }
}
