<?php

declare(strict_types=1);

namespace Runctl;

/** What a paused job asks of its owner. Chat::resume() takes its id. */
final class Pause
{
    /** @param array<string, mixed> $request */
    public function __construct(public readonly string $id, public readonly array $request)
    {
    }
}
