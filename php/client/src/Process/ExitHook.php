<?php

declare(strict_types=1);

namespace Runctl\Process;

use Runctl\Log;

/**
 * Cleanup for the ends of a process that skip `finally`: exit(), a fatal error, a memory or time limit, or a signal.
 *
 * A hook runs only in the process that added it, never in a forked child.
 *
 * @internal
 */
final class ExitHook
{
    private const RESERVE_BYTES = 1 << 20;

    /** @var array<int, self> */
    private static array $pending = [];
    private static bool $registered = false;
    /** Freed before the hooks run, so that they can do so at the memory limit. */
    private static ?string $reserve = null;
    private static ?SignalTrap $trap = null;

    private readonly Pid $pid;
    private bool $defersSignal = false;

    /** @param string $purpose Completes "could not", for the log. */
    public function __construct(private readonly string $purpose, private readonly \Closure $cleanup)
    {
        $this->pid = new Pid();
        if (!self::$registered) {
            self::register();
            self::$registered = true;
        }
        self::$reserve ??= str_repeat("\0", self::RESERVE_BYTES);
        self::$pending[spl_object_id($this)] = $this;
        self::$trap ??= SignalTrap::install(self::handleSignal(...));
    }

    /** Until the hook is removed, the first signal only calls $stop, which should bring the work to an end. */
    public static function deferFirstSignal(\Closure $stop): self
    {
        $hook = new self('stop', $stop);
        $hook->defersSignal = true;
        return $hook;
    }

    public function remove(): void
    {
        unset(self::$pending[spl_object_id($this)]);
        if (self::$pending === []) {
            self::$trap?->uninstall();
            self::$trap = null;
        }
    }

    private static function register(): void
    {
        register_shutdown_function(self::runAll(...));
        // A shutdown function that calls exit() stops the later ones, but not the destructors. PHP destroys globals
        // first, from the newest, so this one runs while WordPress still has those that its HTTP API needs.
        $GLOBALS['runctl_exit_hooks'] = new class (self::runAll(...)) {
            public function __construct(private readonly \Closure $runAll)
            {
            }

            public function __destruct()
            {
                ($this->runAll)();
            }
        };
    }

    /** Returns whether the process is to die of the signal. */
    private static function handleSignal(): bool
    {
        foreach (self::$pending as $hook) {
            if ($hook->defersSignal && $hook->pid->isCurrent()) {
                $hook->defersSignal = false;
                ($hook->cleanup)();
                return false;
            }
        }
        self::runAll();
        return true;
    }

    private static function runAll(): void
    {
        self::$reserve = null;
        foreach (array_reverse(self::$pending) as $hook) {
            $hook->run();
        }
    }

    private function run(): void
    {
        if (!$this->pid->isCurrent()) {
            return;
        }
        try {
            ($this->cleanup)();
        } catch (\Throwable $e) {
            // Thrown on, it would stop the program's own shutdown functions and change its exit status.
            Log::failure($this->purpose, $e);
        }
        $this->remove();
    }
}
