<?php

declare(strict_types=1);

namespace Runctl;

/** Someone else holds the lease or every slot, or a mutex stayed busy through every retry. */
final class LockedException extends RunctlException
{
}
