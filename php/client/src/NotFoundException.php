<?php

declare(strict_types=1);

namespace Runctl;

/** This owner has no such run or waiting message. */
final class NotFoundException extends RunctlException
{
}
