<?php

declare(strict_types=1);

namespace Runctl;

/** A reply was lost and no retry could settle it. The call may have taken effect: read the state to find out. */
final class OutcomeUnknownException extends RunctlException
{
}
