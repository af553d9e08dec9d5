<?php

declare(strict_types=1);

namespace Runctl\Tests;

/** Stands in for the runtime that agents-api offers when no plugin has one. */
final class FallbackRuntime
{
    public static function answer(): array
    {
        return ['reply' => 'from the fallback'];
    }
}
