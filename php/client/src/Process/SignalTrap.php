<?php

declare(strict_types=1);

namespace Runctl\Process;

/**
 * Runs a cleanup before SIGTERM, SIGINT, SIGHUP or SIGQUIT kills the process, and then lets it die of that signal.
 *
 * A signal that the program handles or ignores is left alone, since the program may mean to go on.
 *
 * @internal
 */
final class SignalTrap
{
    private const FUNCTIONS = [
        'pcntl_async_signals',
        'pcntl_signal',
        'pcntl_signal_get_handler',
        'pcntl_sigprocmask',
        'posix_getpid',
        'posix_kill',
        ...InheritedSignals::FUNCTIONS,
    ];

    private readonly bool $wasAsync;

    private function __construct(private readonly \Closure $cleanup)
    {
        $fatal = array_filter(
            self::signals(),
            static fn (int $n): bool => pcntl_signal_get_handler($n) === SIG_DFL && !InheritedSignals::isIgnored($n),
        );
        $this->wasAsync = pcntl_async_signals(true);
        foreach ($fatal as $signal) {
            pcntl_signal($signal, $this, restart_syscalls: false);
        }
    }

    /**
     * Returns null where signals cannot be trapped, or are not ours to trap.
     *
     * @param \Closure(): bool $cleanup Returns false to let the process go on.
     */
    public static function install(\Closure $cleanup): ?self
    {
        if (PHP_SAPI !== 'cli' || array_filter(self::FUNCTIONS, function_exists(...)) !== self::FUNCTIONS) {
            return null;
        }
        // A program that dispatches signals itself has chosen the points at which its handlers are safe to run.
        return !pcntl_async_signals() && self::anyHandler() ? null : new self($cleanup);
    }

    /** Keeps whatever the program has set up in the meantime. */
    public function uninstall(): void
    {
        foreach (self::signals() as $signal) {
            if (pcntl_signal_get_handler($signal) === $this) {
                pcntl_signal($signal, SIG_DFL);
            }
        }
        if (!$this->wasAsync && !self::anyHandler()) {
            pcntl_async_signals(false);
        }
    }

    public function __invoke(int $signal): void
    {
        if (pcntl_signal_get_handler($signal) !== $this) {
            return; // A handler of the program's is calling the one that it replaced.
        }
        if (!($this->cleanup)()) {
            return;
        }
        pcntl_signal($signal, SIG_DFL);
        pcntl_sigprocmask(SIG_UNBLOCK, [$signal]);
        posix_kill(posix_getpid(), $signal);
        // The first process of a container survives that, and must not go on without its run or lease.
        exit(128 + $signal);
    }

    /** @return list<int> Not a constant, since only pcntl defines these. */
    private static function signals(): array
    {
        return [SIGTERM, SIGINT, SIGHUP, SIGQUIT];
    }

    private static function anyHandler(): bool
    {
        return array_filter(range(1, 31), static fn (int $n): bool => !is_int(pcntl_signal_get_handler($n))) !== [];
    }
}
