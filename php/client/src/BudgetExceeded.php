<?php

declare(strict_types=1);

namespace Runctl;

/**
 * A model call would pass the day's budget of the `scope` in $problem, and was not made.
 *
 * If the handler lets it through, the job ends as `budget_exceeded`.
 */
final class BudgetExceeded extends RunctlException
{
}
