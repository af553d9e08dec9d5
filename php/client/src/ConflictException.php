<?php

declare(strict_types=1);

namespace Runctl;

/** The state does not allow the call: the run has started or finished already, a lease was lost, and so on. */
final class ConflictException extends RunctlException
{
}
