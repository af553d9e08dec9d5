<?php

declare(strict_types=1);

namespace WordPress\AiClient\Common\Exception;

/** Stands in for the AI Client's, before WordPress 7. */
class InvalidArgumentException extends \InvalidArgumentException
{
}
