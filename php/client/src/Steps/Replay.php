<?php

declare(strict_types=1);

namespace Runctl\Steps;

/**
 * Decides what of a pass's output the page has seen already.
 *
 * In a run that goes on, that is everything up to the step where it stopped. In a new run it is nothing.
 *
 * @internal
 */
final class Replay
{
    private bool $muted;
    /** Whether anything was dropped since the last recorded step. */
    private bool $dropped = false;

    /**
     * @param string|null $awaited The step where the run stopped, until the handler has passed it.
     * @param list<string> $unmetText The recorded steps that have text, until the handler has passed them.
     * @param bool $afterPause Whether the run has had a plain pause, which leaves no mark of how far it had come.
     */
    public function __construct(
        private ?string $awaited = null,
        private array $unmetText = [],
        private readonly bool $afterPause = false,
    ) {
        $this->muted = $awaited !== null;
    }

    /** Whether output is to be dropped. Ask once for each piece of it. */
    public function drops(): bool
    {
        $this->dropped = $this->dropped || $this->muted;
        return $this->muted;
    }

    /** Whether a recorded step that the handler meets now is an earlier attempt's, whose text this run lacks. */
    public function repeatsText(): bool
    {
        return $this->awaited === null && !$this->afterPause;
    }

    public function passRecorded(string $name): void
    {
        $isAhead = static fn (string $step): bool => $step !== $name && !StepNames::isInside($step, $name);
        $this->unmetText = array_values(array_filter($this->unmetText, $isAhead));
        if ($this->muted) {
            $this->dropped = false;
        }
        if ($this->awaited !== null && !$isAhead($this->awaited)) {
            $this->awaited = null;
            $this->muted = false;
        }
    }

    /** The earlier passes never came here, so what follows is new. */
    public function reachUnrecorded(): void
    {
        $this->muted = false;
    }

    /**
     * Returns why the pass must not end here, if there is a reason. A handler that never met the step where the run
     * stopped has been changed. New output may then have been dropped, or the page may show text of a step that the
     * handler has not passed. Only a new attempt is sure to give one whole reply.
     */
    public function mismatch(): ?\RuntimeException
    {
        if ($this->awaited === null || !($this->muted || $this->dropped || $this->unmetText !== [])) {
            return null;
        }
        return new \RuntimeException(
            "The handler has changed: it did not reach the step $this->awaited, where this run stopped.",
        );
    }
}
