<?php

declare(strict_types=1);

namespace Runctl\Process;

/**
 * Ends output buffers that other code has left open, and that would swallow all that the process prints later.
 *
 * @internal
 */
final class OutputBuffers
{
    public static function discardAbove(int $level): void
    {
        for ($open = ob_get_level(); $open > $level; $open--) {
            @ob_end_clean(); // A buffer may have been made to stay.
        }
    }
}
