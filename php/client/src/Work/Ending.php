<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\BudgetExceeded;
use Runctl\DoNotRetry;
use Runctl\ForbiddenException;
use Runctl\InvalidRequestException;
use Runctl\RetryAfter;
use Runctl\RunStatus;
use Runctl\StepFailed;
use Runctl\Steps\Journal;
use Runctl\Utf8;

/**
 * How a job ends: the fields of its finish.
 *
 * @internal
 */
final class Ending
{
    public const MAX_ERROR_BYTES = 4 << 10;

    private const FATAL_ERRORS = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR;

    public function __construct(
        public readonly RunStatus $status,
        public readonly ?string $error = null,
        public readonly ?bool $retry = null,
        public readonly ?int $retryAfterSeconds = null,
    ) {
    }

    /** For an exception that a handler or a step has thrown. */
    public static function after(\Throwable $cause, Journal $journal): self
    {
        if ($cause instanceof BudgetExceeded || $cause->getPrevious() instanceof BudgetExceeded) {
            return new self(RunStatus::BudgetExceeded);
        }
        $error = Utf8::fit($cause->getMessage() === '' ? $cause::class : $cause->getMessage(), self::MAX_ERROR_BYTES);
        if (!self::isRetryable($cause, $journal)) {
            return new self(RunStatus::Failed, $error, retry: false);
        }
        return new self(RunStatus::Failed, $error, retryAfterSeconds: match (true) {
            $cause instanceof RetryAfter => $cause->seconds,
            // A provider may ask for a longer wait than a finish can name.
            $cause instanceof StepFailed && $cause->retryAfterSeconds !== null
                => min($cause->retryAfterSeconds, RetryAfter::MAX_SECONDS),
            default => null,
        });
    }

    /** For a process that is ending in the middle of a handler. */
    public static function atExit(): self
    {
        $error = error_get_last();
        $cause = (($error['type'] ?? 0) & self::FATAL_ERRORS) !== 0
            ? "{$error['message']} in {$error['file']} on line {$error['line']}"
            : 'The process ended before the handler returned, by exit() or a signal.';
        return new self(RunStatus::Failed, Utf8::fit($cause, self::MAX_ERROR_BYTES));
    }

    /** Whether another attempt could get past $cause. */
    private static function isRetryable(\Throwable $cause, Journal $journal): bool
    {
        return match (true) {
            $cause instanceof DoNotRetry, $cause instanceof InvalidRequestException => false,
            $cause instanceof StepFailed => $cause->retryable && $journal->wouldRunAgain($cause->step),
            $cause instanceof ForbiddenException => $cause->errorCode !== 'origin_forbidden',
            default => true,
        };
    }
}
