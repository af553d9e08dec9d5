<?php

declare(strict_types=1);

namespace Runctl\Http;

/**
 * Recognises URLs of this machine. A proxy would see their API key, and would connect to its own machine.
 *
 * @internal
 */
final class Loopback
{
    public static function matches(string $url): bool
    {
        $host = trim((string) parse_url($url, PHP_URL_HOST), '[]');
        $address = inet_pton($host);
        // 0.0.0.0 and :: are what a server listens on, and as destinations they too mean this machine.
        $pattern = '/^((.+\.)?localhost\.?|(::ffff:)?127(\.\d+){1,3}|0\.0\.0\.0|::1?)$/iD';
        return preg_match($pattern, $address === false ? $host : inet_ntop($address)) === 1;
    }
}
