<?php

declare(strict_types=1);

namespace Runctl;

/** The server or its storage could not be reached. The call did nothing. */
final class UnavailableException extends RunctlException
{
}
