<?php

declare(strict_types=1);

namespace Runctl\Steps;

use Runctl\ConflictException;
use Runctl\Http\Connection;
use Runctl\Http\Json;
use Runctl\Http\Path;
use Runctl\Http\RawJson;
use Runctl\RunCancelled;
use Runctl\RunStatus;
use Runctl\Work\Presence;
use Runctl\Work\RunMonitor;
use Runctl\Work\RunOutput;

/**
 * A job's calls that record a step or ask for a model's reply.
 *
 * @internal
 */
final class StepCalls
{
    /** The server bounds a model call by its silence and its size. This only backs that up. */
    private const MODEL_SECONDS = 3600;

    public function __construct(
        private readonly Connection $connection,
        private readonly RunMonitor $monitor,
        private readonly RunOutput $output,
        private readonly Presence $presence,
    ) {
    }

    public function record(Step $step): void
    {
        $fields = ['name' => $step->name, 'status' => $step->status] + match ($step->status) {
            Step::BEGUN => [],
            Step::DONE => ['result' => new RawJson($step->resultJson), 'text' => $step->text],
            Step::FAILED => [
                'result' => new RawJson($step->resultJson),
                'error' => $step->error,
                'text' => $step->text,
                'retryable' => $step->retryable,
                'retry_after_seconds' => $step->retryAfterSeconds,
            ],
        };
        $this->post($this->connection, 'steps', $fields);
    }

    public function flush(): void
    {
        $this->output->flush();
    }

    /** Gives the job to the server for the length of a model call. */
    public function handOver(string $name, ModelRequest $request): void
    {
        $this->output->flush();
        $this->monitor->unwindIfStopped();
        $connection = $this->connection->withAfterReply($this->presence->stopRenewing(...));
        $this->post($connection, 'infer', ['step' => $name] + $request->fields());
    }

    /** Keeps the job, and waits for the server to make a model call. */
    public function await(string $name, ModelRequest $request): Step
    {
        $this->output->flush();
        $this->monitor->unwindIfStopped();
        $connection = $this->connection->withExtraTime(self::MODEL_SECONDS);
        $fields = ['step' => $name, 'wait' => true] + $request->fields();
        // A call that was cut may have shown text, which a second one would show again.
        $reply = $this->post($connection, 'infer', $fields, repeatable: false);
        if ($this->monitor->isCancelled()) {
            throw new RunCancelled();
        }
        return Step::fromJson($reply);
    }

    /** @param array<string, mixed> $fields */
    private function post(Connection $connection, string $action, array $fields, bool $repeatable = true): string
    {
        $run = $this->monitor->run;
        $path = Path::of('/v1/runs/%s/%s', $run->runId, $action);
        try {
            $reply = $connection->postForJson($path, ['claim_token' => $run->claimToken] + $fields, $repeatable);
        } catch (ConflictException $e) {
            if ($e->errorCode !== 'status_changed') {
                throw $e;
            }
            $this->monitor->note(RunStatus::Cancelling);
            throw new RunCancelled();
        }
        $this->monitor->note(RunStatus::tryFrom(Json::decode($reply)['run_status'] ?? ''));
        return $reply;
    }
}
