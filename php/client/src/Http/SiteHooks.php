<?php

declare(strict_types=1);

namespace Runctl\Http;

/**
 * Says when calls must not fire WordPress's HTTP hooks. A handler adds hooks for its model's reply, and these would
 * take over a worker's calls too.
 *
 * @internal
 */
final class SiteHooks
{
    private static int $depth = 0;

    /**
     * @template T
     * @param \Closure(): T $work
     * @return T
     */
    public static function bypassDuring(\Closure $work): mixed
    {
        self::$depth++;
        try {
            return $work();
        } finally {
            self::$depth--;
        }
    }

    public static function areBypassed(): bool
    {
        return self::$depth > 0;
    }
}
