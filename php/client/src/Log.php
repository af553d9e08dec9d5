<?php

declare(strict_types=1);

namespace Runctl;

/**
 * Writes to PHP's error log the causes that cannot be thrown or shown.
 *
 * @internal
 */
final class Log
{
    /** @param string $purpose Completes "could not". */
    public static function failure(string $purpose, \Throwable $cause): void
    {
        $request = $cause instanceof RunctlException && $cause->requestId !== null ? " [$cause->requestId]" : '';
        error_log(addcslashes("runctl: could not $purpose: {$cause->getMessage()}$request", "\0..\37"));
    }
}
