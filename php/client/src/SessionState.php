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
    /** A run is running or cancelling. */
    case Active = 'active';
    /** A take would get it, now or after its retry delay. */
    case Ready = 'ready';
    /** It has failed messages. */
    case Failed = 'failed';
}
