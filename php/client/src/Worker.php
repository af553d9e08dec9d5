<?php

declare(strict_types=1);

namespace Runctl;

/**
 * What a message handler of a job or of Chat::work() reports its progress to.
 *
 * PHP has no background thread, so heartbeats go out between messages and from write() and checkpoint().
 * An event does the work of a heartbeat, so a handler that streams sends none.
 */
final class Worker
{
    private const HEARTBEAT_INTERVAL_NS = 500_000_000;

    /** The pause that this job goes on from, or null if it starts afresh. */
    public readonly ?Resumed $resumed;

    private ?RunPaused $pause = null;
    private int|float $lastHeartbeat = -INF;
    private bool $cancelling = false;
    /** @var array<string, string> By event type, the first bytes of a character whose rest is still to come. */
    private array $unfinished = [];

    /**
     * @internal
     * @param \Closure(): (int|float) $clock Monotonic nanoseconds.
     * @param Job|null $job Null in Chat::work().
     */
    public function __construct(
        private readonly Chat $chat,
        public readonly Run $run,
        private readonly int $ttlSeconds,
        private readonly RunOutput $output,
        private readonly \Closure $clock,
        public readonly ?Job $job = null,
    ) {
        $this->resumed = $job?->resumed;
    }

    /**
     * Streams a piece of the reply, as `delta` events.
     *
     * The text goes out at once if none has for 50 ms. Otherwise it is held, and joined to what follows, until a later
     * write(), any other call of this worker or its Chat, or the handler's end. write('') sends held text that is due.
     * If the server cannot be reached this throws, but keeps the text for the next try: do not write it again.
     *
     * @throws RunCancelled
     * @throws InvalidRequestException If $text is not UTF-8. It may end in the middle of a character.
     */
    public function write(string $text): void
    {
        $this->unwindIfStopped();
        [$text, $tail] = Utf8::cutUnfinished(($this->unfinished[RunOutput::TEXT_TYPE] ?? '') . $text);
        if (!Utf8::isValid($text)) {
            unset($this->unfinished[RunOutput::TEXT_TYPE]);
            throw InvalidRequestException::because('text cannot be sent: it is not valid UTF-8.');
        }
        $this->unfinished[RunOutput::TEXT_TYPE] = $tail;
        $this->output->write($text);
        $this->keepAlive();
    }

    /**
     * Appends a progress event, as Chat::emit() does, and unwinds the handler if the run was cancelled.
     *
     * If $message ends in the middle of a character, those bytes wait for the next message of the same type.
     *
     * @param array<string, mixed>|null $metadata
     * @throws RunCancelled
     */
    public function emit(string $type, ?string $message = null, ?array $metadata = null): Event
    {
        $this->unwindIfStopped();
        $tail = $this->unfinished[$type] ?? '';
        if ($message !== null) {
            [$message, $tail] = Utf8::cutUnfinished($tail . $message);
            if (!Utf8::isValid($message)) {
                unset($this->unfinished[$type]); // The text is refused below, and must not spoil the next.
            }
        }
        $event = $this->output->emit($type, $message, $metadata);
        $this->unfinished[$type] = $tail;
        $this->unwindIfStopped();
        return $event;
    }

    /**
     * Sends held text, keeps the run alive, and unwinds the handler if it was cancelled.
     *
     * It sends a heartbeat only if the server has not been heard from for half a second.
     *
     * @throws RunCancelled
     */
    public function checkpoint(): void
    {
        $this->output->flushSparingly();
        $this->keepAlive();
    }

    /**
     * Unwinds the handler, and gives the job back until its owner answers. A worker then calls the handler again from
     * its start, with the same message and with $resumed set.
     *
     * @param array<string, mixed> $request What the owner is asked. For a tool, give `id`, `name` and `input`.
     * @param array<string, mixed> $state What the next worker needs. Nobody else is shown it.
     * @throws RunPaused
     * @throws InvalidRequestException In Chat::work(), whose run is no job.
     */
    public function pause(
        array $request = [],
        array $state = [],
        RunStatus $status = RunStatus::ApprovalRequired,
    ): never {
        if ($this->job === null) {
            $cause = 'Only a job can pause this way. In work(), set a paused status with heartbeat(), and return.';
            throw new InvalidRequestException($cause, 'not_a_job');
        }
        $this->unwindIfStopped();
        throw $this->pause = new RunPaused($request, $state, $status);
    }

    /** @internal */
    public function requestedPause(): ?RunPaused
    {
        return $this->pause;
    }

    /**
     * Whether a reply has told of a cancel.
     *
     * @internal
     */
    public function isCancelled(): bool
    {
        return $this->cancelling || $this->output->runStatus === RunStatus::Cancelling;
    }

    /**
     * Sends a heartbeat now, and returns the run as it is.
     *
     * @internal
     */
    public function heartbeat(): Run
    {
        $run = $this->chat->heartbeat($this->run, $this->ttlSeconds);
        $this->cancelling = $run->status === RunStatus::Cancelling;
        $this->lastHeartbeat = ($this->clock)();
        return $run;
    }

    /**
     * Ends a message's output. A character that was never finished becomes U+FFFD.
     *
     * @internal
     */
    public function flush(): void
    {
        foreach (array_keys(array_filter($this->unfinished)) as $type) {
            $this->output->emit((string) $type, "\u{FFFD}");
        }
        $this->unfinished = [];
        $this->output->flush();
    }

    private function keepAlive(): void
    {
        if (($this->clock)() - max($this->lastHeartbeat, $this->output->repliedAt) >= self::HEARTBEAT_INTERVAL_NS) {
            $this->heartbeat();
        }
        $this->unwindIfStopped();
    }

    /** A handler that has swallowed a cancel or a pause meets it again at its next call. */
    private function unwindIfStopped(): void
    {
        if ($this->isCancelled()) {
            throw new RunCancelled();
        }
        if ($this->pause !== null) {
            throw $this->pause;
        }
    }
}
