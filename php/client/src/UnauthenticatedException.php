<?php

declare(strict_types=1);

namespace Runctl;

/** The server does not know the API key. */
final class UnauthenticatedException extends RunctlException
{
}
