<?php

declare(strict_types=1);

namespace Runctl\Process;

/**
 * The process in which something was made, to tell it from a forked child that has a copy.
 *
 * @internal
 */
final class Pid
{
    private readonly int|false $pid;

    public function __construct()
    {
        $this->pid = self::current();
    }

    public function isCurrent(): bool
    {
        return $this->pid === self::current();
    }

    private static function current(): int|false
    {
        // Shared hosts list it in disable_functions, along with pcntl_fork().
        return function_exists('getmypid') ? getmypid() : false;
    }
}
