<?php

declare(strict_types=1);

namespace Runctl\Tests;

/** Runs the programs in programs/, for a ClientTestCase. */
trait Programs
{
    /**
     * @param int|null $signal Sent once the program has printed that it is ready.
     * @param string|null $ignoring Signals that it inherits as ignored, as `HUP,INT`. All others have their defaults.
     * @return array{string, string} How it ended, and what else it printed.
     */
    private function runProgram(string $name, string $way, ?int $signal = null, ?string $ignoring = null): array
    {
        $command = ['env', '--default-signal', ...($ignoring === null ? [] : ["--ignore-signal=$ignoring"])];
        array_push($command, PHP_BINARY, __DIR__ . "/programs/$name.php", $this->owner, $this->session, $way);
        $process = proc_open($command, [1 => ['pipe', 'w'], 2 => tmpfile()], $pipes);
        $pid = proc_get_status($process)['pid'];
        if ($signal !== null) {
            self::assertSame("ready\n", fgets($pipes[1]));
            proc_terminate($process, $signal);
        }
        $output = stream_get_contents($pipes[1]);
        pcntl_waitpid($pid, $status);
        $killed = pcntl_wifsignaled($status);
        return [$killed ? 'signal ' . pcntl_wtermsig($status) : 'exit ' . pcntl_wexitstatus($status), $output];
    }
}
