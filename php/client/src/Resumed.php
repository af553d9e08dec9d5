<?php

declare(strict_types=1);

namespace Runctl;

/** The pause that a job goes on from: what its last worker passed to Worker::pause(), and the owner's answer. */
final class Resumed
{
    /** @internal The key in an approval's state that holds the run's earlier pause(). */
    public const CARRIED = 'runctl_resumed';

    /**
     * @param array<string, mixed> $request
     * @param array<string, mixed> $state
     * @param array<string, mixed> $answer It may come from a browser, so check it as any other input.
     * @param string|null $step The name of the step, if the pause was an approval.
     */
    public function __construct(
        public readonly array $request,
        public readonly array $state,
        public readonly array $answer,
        public readonly ?string $step = null,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self($data['request'] ?? [], $data['state'] ?? [], $data['answer'] ?? [], $data['step'] ?? null);
    }

    /**
     * The run's latest pause() that was answered. A handler must not take an approval's answer for its own.
     *
     * @internal
     */
    public function ofPlainPause(): ?self
    {
        if ($this->step === null) {
            return $this;
        }
        return isset($this->state[self::CARRIED]) ? self::fromArray($this->state[self::CARRIED]) : null;
    }
}
