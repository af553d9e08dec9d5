<?php

/**
 * Works one pass for each order on its input, each in a process of its own, and prints what happens.
 *
 * An order is a line of JSON, as worker_test.go describes it.
 */

declare(strict_types=1);

use Runctl\Client;
use Runctl\Http\CurlTransport;
use Runctl\Http\Request;
use Runctl\Http\Response;
use Runctl\Http\Transport;
use Runctl\Message;
use Runctl\StepFailed;
use Runctl\Worker;

require __DIR__ . '/../../../php/client/autoload.php';

function reach(string $point): void
{
    global $order;
    echo "at $point\n";
    if ($point === $order->killAt) {
        posix_kill(getmypid(), SIGKILL);
    }
}

/** Has a point after each call that the server has served, before the client sees the reply. */
function transport_with_points(): Transport
{
    return new class (new CurlTransport()) implements Transport {
        public function __construct(private readonly Transport $curl)
        {
        }

        public function send(Request $request): Response
        {
            $response = $this->curl->send($request);
            $call = json_decode($request->body);
            $subject = [$call->name ?? null, $call->status ?? null, json_decode($response->body)->continues ?? null];
            if ($response->status !== 204 && basename($request->url) !== 'heartbeat') {
                reach(implode(' ', array_filter(['the reply to', basename($request->url), ...$subject])));
            }
            return $response;
        }
    };
}

function have_effect(Worker $worker, string $word): void
{
    reach("the start of $word");
    echo "effect $word\n";
    $worker->write($word);
    reach("the end of $word");
}

function run_once(Worker $worker): void
{
    try {
        $worker->once('o', fn () => have_effect($worker, 'o'));
    } catch (StepFailed $e) {
        $worker->write($e->outcomeUnknown ? 'u' : $e->getMessage());
    }
}

function call_model(Worker $worker, string $word): void
{
    global $order;
    $worker->infer($word, $order->model, [], ['model' => $word], wait: $word === 'w');
}

/** Leaves a child behind that has made a call. */
function fork_child(Worker $worker): void
{
    [$parent, $child] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
    if (pcntl_fork() === 0) {
        $worker->emit('note');
        fwrite($child, "\n");
        sleep(300);
        exit;
    }
    fgets($parent);
}

function run_word(Worker $worker, string $word): void
{
    match ($word) {
        's', 't' => $worker->step($word, fn () => have_effect($worker, $word)),
        'o' => run_once($worker),
        '?' => $worker->approve('go', ['name' => 'go']) || $worker->write('refused'),
        'i', 'j', 'w' => call_model($worker, $word),
        'wait' => [print "waiting\n", fgets(STDIN)],
        'exec' => exec('sleep 300 >/dev/null 2>&1 &'),
        'fork' => fork_child($worker),
        default => $worker->write($word),
    };
}

function handle(Message $message, Worker $worker): void
{
    global $order;
    foreach (explode(' ', $order->program) as $word) {
        reach($word);
        try {
            run_word($worker, $word);
        } catch (Throwable $cause) {
            $order->catchAll ? print "caught {$cause->getMessage()}\n" : throw $cause;
        }
    }
    reach('the return');
}

while (($order = json_decode((string) fgets(STDIN))) !== null) {
    if (pcntl_fork() === 0) {
        $client = new Client($order->url, $order->key, timeout: 45, transport: transport_with_points());
        exit($client->answer(handle(...)) ? 0 : 3);
    }
    pcntl_wait($status);
    $code = pcntl_wifsignaled($status) ? 'killed' : pcntl_wexitstatus($status);
    echo 'end ', [0 => 'worked', 3 => 'idle'][$code] ?? $code, "\n";
}
