<?php

declare(strict_types=1);

namespace Runctl;

/** What starting a run does when its session has an active one. To queue a message instead, use Chat::send(). */
enum OnBusy: string
{
    case Allow = 'allow';
    case Reject = 'reject';
    case Interrupt = 'interrupt';
}
