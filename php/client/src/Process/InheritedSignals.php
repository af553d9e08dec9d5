<?php

declare(strict_types=1);

namespace Runctl\Process;

/**
 * Finds the signals that the process was started to ignore, as under nohup or in a script's background.
 *
 * PHP reports them as SIG_DFL, and its own handler hides them from /proc. So a child is sent the signal, once.
 *
 * @internal
 */
final class InheritedSignals
{
    public const FUNCTIONS = ['pcntl_fork', 'pcntl_waitpid', 'pcntl_wtermsig'];

    /** @var array<int, bool> */
    private static array $ignored = [];

    /** Ask only while the program has no handler for $signal. If there is no telling, it counts as ignored. */
    public static function isIgnored(int $signal): bool
    {
        if ($signal === SIGQUIT) {
            // The child would dump core. Shells ignore these two together.
            return pcntl_signal_get_handler(SIGINT) === SIG_DFL && self::isIgnored(SIGINT);
        }
        return self::$ignored[$signal] ??= !self::killsAChild($signal);
    }

    private static function killsAChild(int $signal): bool
    {
        // A handler of the program's must not reap the child first.
        pcntl_sigprocmask(SIG_BLOCK, [SIGCHLD], $mask);
        $child = @pcntl_fork();
        if ($child === 0) {
            pcntl_sigprocmask(SIG_UNBLOCK, [$signal]);
            posix_kill(posix_getpid(), $signal);
            posix_kill(posix_getpid(), SIGKILL); // exit() would run the program's shutdown functions.
        }
        $killed = $child > 0 && pcntl_waitpid($child, $status) === $child && pcntl_wtermsig($status) === $signal;
        if (!in_array(SIGCHLD, $mask, true)) {
            pcntl_sigprocmask(SIG_UNBLOCK, [SIGCHLD]);
        }
        return $killed;
    }
}
