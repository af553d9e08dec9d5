<?php

declare(strict_types=1);

namespace Runctl;

/**
 * What a message handler of Chat::work() reports its progress to.
 *
 * PHP has no background thread, so heartbeats go out between messages and from emit() and checkpoint().
 */
final class Worker
{
    private const HEARTBEAT_INTERVAL_NS = 500_000_000;

    private int|float $lastHeartbeat = 0;
    /** @var array<string, string> By event type, the first bytes of a character whose rest is still to come. */
    private array $unfinished = [];

    /** @internal */
    public function __construct(
        private readonly Chat $chat,
        public readonly Run $run,
        private readonly int $ttlSeconds,
    ) {
    }

    /**
     * Passes a checkpoint, then appends a progress event, as Chat::emit() does.
     *
     * If $message ends in the middle of a character, those bytes wait for the next message of the same type.
     *
     * @param array<string, mixed>|null $metadata
     * @throws RunCancelled
     */
    public function emit(string $type, ?string $message = null, ?array $metadata = null): Event
    {
        $this->checkpoint();
        if ($message === null) {
            return $this->chat->emit($this->run, $type, null, $metadata);
        }
        [$text, $tail] = Utf8::cutUnfinished(($this->unfinished[$type] ?? '') . $message);
        if (!Utf8::isValid($text)) {
            unset($this->unfinished[$type]); // The text is refused below, and must not spoil the next.
        }
        $event = $this->chat->emit($this->run, $type, $text, $metadata);
        $this->unfinished[$type] = $tail;
        return $event;
    }

    /**
     * Keeps the run alive, and unwinds the handler if it was cancelled. Asks the server at most twice a second.
     *
     * @throws RunCancelled
     */
    public function checkpoint(): void
    {
        $due = hrtime(true) - $this->lastHeartbeat >= self::HEARTBEAT_INTERVAL_NS;
        if ($due && $this->heartbeat()->status === RunStatus::Cancelling) {
            throw new RunCancelled();
        }
    }

    /**
     * Sends a heartbeat now, and returns the run as it is.
     *
     * @internal
     */
    public function heartbeat(): Run
    {
        $run = $this->chat->heartbeat($this->run, $this->ttlSeconds);
        // A handler that has swallowed a cancel meets it again at its next checkpoint.
        $this->lastHeartbeat = $run->status === RunStatus::Cancelling ? 0 : hrtime(true);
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
            $this->chat->emit($this->run, (string) $type, "\u{FFFD}");
        }
        $this->unfinished = [];
    }
}
