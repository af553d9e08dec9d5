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
     * @param Step|null $awaited Where the run stopped, until the handler has passed it.
     * @param bool $repeatsText Whether the page lacks the text of the steps that are recorded.
     */
    public function __construct(private ?Step $awaited = null, public readonly bool $repeatsText = false)
    {
        $this->muted = $awaited !== null;
    }

    /** Whether output is to be dropped. Ask once for each piece of it. */
    public function drops(): bool
    {
        $this->dropped = $this->dropped || $this->muted;
        return $this->muted;
    }

    public function passRecorded(string $name): void
    {
        if ($this->muted) {
            $this->dropped = false;
        }
        if ($this->awaited?->name === $name || StepNames::isInside($this->awaited->name ?? '', $name)) {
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
     * For the end of a pass. If the handler never met the step where the run stopped, it has been changed. New output
     * may then have been dropped, or the page may show text of a step that is gone. Only a new attempt is sure to
     * give one whole reply.
     */
    public function checkCaughtUp(): void
    {
        if ($this->awaited !== null && ($this->muted || $this->dropped || $this->awaited->text !== '')) {
            throw new \RuntimeException(
                "The handler has changed: it did not reach the step {$this->awaited->name}, where this run stopped.",
            );
        }
    }
}
