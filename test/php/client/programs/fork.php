<?php

/** Forks in the way that its argument names, and prints what the parent finds afterwards. */

declare(strict_types=1);

require __DIR__ . '/load.php';

if ($argv[3] === 'calls') {
    $names = ['parent', 'a', 'b', 'c', 'd'];
    foreach ($names as $name) {
        $chat->send($chat->createSession("$session-$name"), $name);
    }
    $readsOnlyItsOwn = static function (string $name) use ($chat, $session): bool {
        $read = array_map(fn () => $chat->messages("$session-$name")[0]->message, range(1, 50));
        return array_unique($read) === [$name];
    };
    $children = [];
    foreach (array_slice($names, 1) as $name) {
        $children[] = $child = pcntl_fork();
        if ($child === 0) {
            exit($readsOnlyItsOwn($name) ? 0 : 1);
        }
    }
    $right = (int) $readsOnlyItsOwn('parent');
    foreach ($children as $child) {
        pcntl_waitpid($child, $status);
        $right += (int) ($status === 0);
    }
    exit("$right of 5");
}

$run = $chat->send($session, 'one')->run;
if ($argv[3] === 'write') {
    $chat->work($run, static function (Runctl\Message $message, Runctl\Worker $worker): void {
        $worker->write('a');
        $worker->write('b');
        $child = pcntl_fork();
        if ($child === 0) {
            $worker->write('X');
            $worker->write('Y');
            exit(0);
        }
        pcntl_waitpid($child, $status);
        $worker->write('c');
    });
    exit(0);
}

$handler = static function () use ($argv, $client, $chat, $session, $run): void {
    $child = pcntl_fork();
    if ($child === 0) {
        match ($argv[3]) {
            'exit' => exit(0),
            'throw' => throw new DomainException(),
            'cancel' => throw new Runctl\RunCancelled(),
            'signal' => posix_kill(getmypid(), SIGTERM),
            'own lease' => $client->withLease("$session-child", 300, fn () => exit(0)),
            'return' => null,
        };
        return;
    }
    pcntl_waitpid($child, $status);
    echo json_encode([
        $chat->getRun($run->runId)->status,
        $chat->getSession($session)->inFlight,
        $client->getLease($session)->status,
        $client->getLease("$session-child")->status,
    ]);
};
$client->withLease($session, 300, fn () => $chat->work($run, $handler));
