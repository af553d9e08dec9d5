<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use AgentsAPI\AI\WP_Agent_Chat_Run_Control;
use Runctl\Worker;

/**
 * Stops a runtime once its job is over, and lets no tool run that a retry could run again.
 *
 * The conversation loop catches what its observers, tools and providers throw. So the cause of a stop is kept, and
 * meets the runtime again at each delta, each tool and each call to a model, and when it returns.
 */
final class Guard
{
    private ?\Exception $cause = null;
    private bool $hasAllowedTool = false;

    public function __construct(private readonly Worker $worker, private readonly array $input)
    {
    }

    /** Returns what $call returns. What it throws stops the runtime, and is thrown by every later run(). */
    public function run(\Closure $call): mixed
    {
        $this->throwIfStopped();
        try {
            return $call();
        } catch (\Exception $e) {
            $this->stop($e);
            throw $e;
        }
    }

    /** As run(), for where an exception would be swallowed. Returns whether the runtime may go on. */
    public function allows(\Closure $call): bool
    {
        try {
            $this->run($call);
            return true;
        } catch (\Exception) {
            return false;
        }
    }

    public function throwIfStopped(): void
    {
        if ($this->cause !== null) {
            throw $this->cause;
        }
    }

    public function checkpoint(): void
    {
        $this->run($this->worker->checkpoint(...));
    }

    /** A runtime keeps no record that a tool has run. So from the first one on, only an operator may retry. */
    public function beforeTool(): void
    {
        $this->run($this->hasAllowedTool ? $this->worker->checkpoint(...) : $this->worker->retryOnlyByOperator(...));
        $this->hasAllowedTool = true;
    }

    /** Filters `agents_api_pre_tool_call_decision`, which is asked about every tool of the loop, ability or not. */
    public function decideOnTool(mixed $decision): mixed
    {
        return $this->allows($this->beforeTool(...))
            ? $decision
            : ['action' => 'reject', 'error' => 'The run was stopped before this tool ran.'];
    }

    /** An `interrupt_source`. Data Machine then ends its turn in order, and keeps the results of the tools that ran. */
    public function interruption(): ?array
    {
        if ($this->allows($this->checkpoint(...))) {
            return null;
        }
        ['run_id' => $runId, 'session_id' => $sessionId] = $this->input;
        return WP_Agent_Chat_Run_Control::cancellation_interrupt_message($runId, $sessionId);
    }

    private function stop(\Exception $cause): void
    {
        if ($this->cause !== null) {
            return;
        }
        $this->cause = $cause;
        // A runtime that has registered the run with agents-api looks there for a cancel.
        $context = WP_Agent_Chat_Run_Control::context_from_input($this->input);
        if (is_array($context)) {
            WP_Agent_Chat_Run_Control::request_cancel($this->input['run_id'], $context['workspace'], $context['owner']);
        }
    }
}
