<?php

declare(strict_types=1);

namespace Runctl\WordPress\Health;

/** A URL's origin as browsers and the server write it: in lower case, and without the scheme's own port. */
final class Origin
{
    public static function of(string $url): string
    {
        $parts = (array) parse_url(strtolower($url)) + ['scheme' => '', 'host' => '', 'port' => null];
        $defaultPort = $parts['scheme'] === 'https' ? 443 : 80;
        $port = in_array($parts['port'], [null, $defaultPort], true) ? '' : ":{$parts['port']}";
        return "{$parts['scheme']}://{$parts['host']}$port";
    }
}
