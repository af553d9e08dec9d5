<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\ConflictException;
use Runctl\Event;
use Runctl\ForbiddenException;
use Runctl\InvalidRequestException;
use Runctl\Log;
use Runctl\NotFoundException;
use Runctl\Process\ExitHook;
use Runctl\Process\Pid;
use Runctl\RunctlException;
use Runctl\RunStatus;

/**
 * A worker's events, in order: text that is joined into few events, and other events that go out at once.
 *
 * Text belongs to the process that wrote it, so a forked child drops its copy of what the parent holds.
 *
 * @internal
 */
final class RunOutput
{
    public const TEXT_TYPE = 'delta';

    private const INTERVAL_NS = 50_000_000;
    /** With a doubling at each 1,000 events, a run's 10,000 last for 14 hours of text. */
    private const EVENTS_PER_DOUBLING = 1_000;
    /** Nearly a full event, which no wait could make cheaper. */
    private const MAX_HELD_BYTES = 60 << 10;

    /** The run's status in the latest reply, and the clock's reading then. */
    public ?RunStatus $runStatus = null;
    public int|float $repliedAt = -INF;

    private string $held = '';
    private string $heldType = self::TEXT_TYPE;
    /** @var list<array{string, string}> The type and text of events. The first may have been sent with no reply. */
    private array $unsent = [];
    private bool $resend = false;
    private int|float $textSentAt = -INF;
    private int $doublings = 0;
    private Pid $pid;
    private ?ExitHook $hook = null;

    /** @param \Closure(): (int|float) $clock Monotonic nanoseconds. */
    public function __construct(private readonly EventWriter $writer, private readonly \Closure $clock)
    {
        $this->pid = new Pid();
    }

    /** Takes valid UTF-8, and joins it to any text of that type that came just before. */
    public function hold(string $type, string $text): void
    {
        $this->dropParentsText();
        $this->hook ??= new ExitHook('send the last text of a run', function (): void {
            $this->writer->prepareForExit();
            $this->close();
        });
        if ($type !== $this->heldType) {
            $this->cutIntoEvents();
            $this->heldType = $type;
        }
        $this->held .= $text;
    }

    public function flushIfDue(): void
    {
        $quiet = ($this->clock)() - $this->textSentAt >= self::INTERVAL_NS * 2 ** $this->doublings;
        if ($quiet || strlen($this->held) >= self::MAX_HELD_BYTES) {
            $this->flush();
        }
    }

    public function hasManyEvents(): bool
    {
        return $this->doublings > 0;
    }

    /**
     * Appends an event after the text that is held.
     *
     * @param array<string, mixed>|null $metadata
     */
    public function emit(string $type, ?string $message, ?array $metadata = null): Event
    {
        $this->flush();
        return Event::fromArray($this->note($this->writer->append($type, $message, $metadata)));
    }

    /** Sends what is held. If the server is away or busy, the text is kept for the next try. If it refuses, it is not. */
    public function flush(): void
    {
        $this->dropParentsText();
        $this->cutIntoEvents();
        try {
            while ($this->unsent !== []) {
                $this->sendNext();
            }
        } catch (InvalidRequestException | ConflictException | NotFoundException | ForbiddenException $refusal) {
            $this->discard();
            throw $refusal;
        }
    }

    /** Flushes, except that a run with many events waits for its interval, so that no caller can use them all up. */
    public function flushSparingly(): void
    {
        if ($this->hasManyEvents()) {
            $this->flushIfDue();
        } else {
            $this->flush();
        }
    }

    /** Sends what is held for the last time. A failure is only logged, so that it hides no other. */
    public function close(): void
    {
        try {
            $this->flush();
        } catch (RunctlException $e) {
            Log::failure("send the last text of the run {$this->writer->runId}", $e);
        } finally {
            $this->discard();
            $this->hook?->remove();
            $this->hook = null;
        }
    }

    private function cutIntoEvents(): void
    {
        if ($this->held === '') {
            return;
        }
        foreach (EventText::parts($this->heldType, $this->held, null) as $part) {
            $this->unsent[] = [$this->heldType, $part];
        }
        $this->held = '';
    }

    private function sendNext(): void
    {
        [$resend, $this->resend] = [$this->resend, true];
        $reply = $resend ? $this->writer->send(...$this->unsent[0]) : $this->writer->append(...$this->unsent[0]);
        array_shift($this->unsent);
        $this->resend = false;
        $this->note($reply);
        // Counted from the reply, so that a slow server gets fewer, longer events.
        $this->textSentAt = $this->repliedAt;
    }

    /**
     * @param array<string, mixed> $reply
     * @return array<string, mixed> The same.
     */
    private function note(array $reply): array
    {
        $this->runStatus = RunStatus::tryFrom($reply['run_status'] ?? '');
        $this->repliedAt = ($this->clock)();
        $this->doublings = intdiv((int) $reply['id'], self::EVENTS_PER_DOUBLING); // An id counts the events before it.
        return $reply;
    }

    private function dropParentsText(): void
    {
        if (!$this->pid->isCurrent()) {
            $this->pid = new Pid();
            $this->discard();
            $this->hook?->remove();
            $this->hook = null;
        }
    }

    private function discard(): void
    {
        $this->held = '';
        $this->unsent = [];
        $this->resend = false;
    }
}
