<?php

declare(strict_types=1);

namespace Runctl\Tests;

trait ErrorLog
{
    /** Returns what $call wrote to PHP's error log. */
    protected static function logOf(callable $call): string
    {
        $file = tmpfile();
        $previous = ini_set('error_log', stream_get_meta_data($file)['uri']);
        try {
            $call();
        } finally {
            ini_set('error_log', $previous);
        }
        return stream_get_contents($file);
    }
}
