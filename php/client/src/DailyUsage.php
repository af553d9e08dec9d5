<?php

declare(strict_types=1);

namespace Runctl;

/** One UTC day's model calls, of a site or an owner. */
final class DailyUsage
{
    /** @param string $day Such as `2026-12-25`. */
    public function __construct(
        public readonly string $day,
        public readonly int $inputTokens,
        public readonly int $outputTokens,
        public readonly int $calls,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self($data['day'], $data['input_tokens'], $data['output_tokens'], $data['calls']);
    }
}
