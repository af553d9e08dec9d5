<?php

declare(strict_types=1);

namespace Runctl;

enum RunStatus: string
{
    case Queued = 'queued';
    case Running = 'running';
    case Cancelling = 'cancelling';
    case RuntimeToolPending = 'runtime_tool_pending';
    case ApprovalRequired = 'approval_required';
    case Completed = 'completed';
    case Failed = 'failed';
    case Cancelled = 'cancelled';
    case BudgetExceeded = 'budget_exceeded';
    case Stalled = 'stalled';
    case Interrupted = 'interrupted';

    /** Whether the run waits for a tool or a person. */
    public function isPaused(): bool
    {
        return $this === self::RuntimeToolPending || $this === self::ApprovalRequired;
    }

    /** Whether the run has ended for good. */
    public function isTerminal(): bool
    {
        return match ($this) {
            self::Queued, self::Running, self::Cancelling, self::RuntimeToolPending, self::ApprovalRequired => false,
            default => true,
        };
    }
}
