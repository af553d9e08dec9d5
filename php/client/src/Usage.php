<?php

declare(strict_types=1);

namespace Runctl;

/** The tokens of a run's model calls. Cached tokens count as input, and reasoning as output. */
final class Usage
{
    public function __construct(public readonly int $inputTokens, public readonly int $outputTokens)
    {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self($data['input_tokens'] ?? 0, $data['output_tokens'] ?? 0);
    }
}
