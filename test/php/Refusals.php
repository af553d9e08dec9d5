<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\RunctlException;

trait Refusals
{
    /** @param class-string<RunctlException> $class */
    protected static function assertRefused(string $class, string $errorCode, callable $call): RunctlException
    {
        try {
            $call();
        } catch (RunctlException $e) {
            self::assertSame([$class, $errorCode], [$e::class, $e->errorCode], $e->getMessage());
            return $e;
        }
        self::fail("Expected $errorCode, but the call succeeded.");
    }
}
