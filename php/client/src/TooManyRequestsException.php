<?php

declare(strict_types=1);

namespace Runctl;

/** The session's queue is full, or the server stayed overloaded through every retry. */
final class TooManyRequestsException extends RunctlException
{
}
