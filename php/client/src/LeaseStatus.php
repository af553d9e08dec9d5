<?php

declare(strict_types=1);

namespace Runctl;

enum LeaseStatus: string
{
    case Unlocked = 'unlocked';
    case Held = 'held';
    /** Expired without a release, and free to take. */
    case Stale = 'stale';
}
