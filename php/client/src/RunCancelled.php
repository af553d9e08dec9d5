<?php

declare(strict_types=1);

namespace Runctl;

/** Unwinds a message handler when its run is cancelled. The client catches it, so a handler must let it pass. */
final class RunCancelled extends \Exception
{
}
