<?php

declare(strict_types=1);

namespace Runctl;

/** The pause that a job goes on from: what its last worker passed to Worker::pause(), and the owner's answer. */
final class Resumed
{
    /**
     * @param array<string, mixed> $request
     * @param array<string, mixed> $state
     * @param array<string, mixed> $answer It may come from a browser, so check it as any other input.
     */
    public function __construct(
        public readonly array $request,
        public readonly array $state,
        public readonly array $answer,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self($data['request'] ?? [], $data['state'] ?? [], $data['answer'] ?? []);
    }
}
