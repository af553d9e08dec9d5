<?php

declare(strict_types=1);

namespace Runctl;

/** Which sessions to list. */
enum SessionState: string
{
    /** Messages wait, and no run is active. */
    case Unattended = 'unattended';
    case Stalled = 'stalled';
    case Paused = 'paused';
}
