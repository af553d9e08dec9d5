<?php

declare(strict_types=1);

namespace Runctl;

/** The session is missing or another owner's, or the claim token is not the run's. */
final class ForbiddenException extends RunctlException
{
}
