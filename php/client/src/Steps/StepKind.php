<?php

declare(strict_types=1);

namespace Runctl\Steps;

/**
 * How often a step's function may run.
 *
 * @internal
 */
enum StepKind
{
    /** Until it has finished. */
    case Plain;
    /** Never twice. */
    case Once;
    /** In every pass until it has returned, so the handler may be left inside it. */
    case Replayable;
}
