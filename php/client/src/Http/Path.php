<?php

declare(strict_types=1);

namespace Runctl\Http;

use Runctl\InvalidRequestException;

/**
 * Puts ids into paths, so that no call can reach another id than the one it names.
 *
 * @internal
 */
final class Path
{
    /** Fills each %s of a route with an id. */
    public static function of(string $route, string ...$ids): string
    {
        foreach ($ids as $id) {
            // URL parsers fold these away, and withdrawing message ".." would then erase its session.
            if (in_array(trim($id), ['', '.', '..'], true)) {
                throw InvalidRequestException::because('An id or name must not be empty, "." or "..".');
            }
        }
        return vsprintf($route, array_map(rawurlencode(...), $ids));
    }

    /**
     * The path to put in the URL, which the server routes by if it does not get or know the Runctl-Path header.
     *
     * A proxy may decode %2F, and then resolve `//` and `..`. So an id with a slash goes between two spaces. Read
     * whole, it is the same id, since the server trims ids. Cut at its slashes, it matches no route, since neither of
     * its ends can be empty, `..` or a route's word.
     *
     * The spaces do not guard the middle of an id, where `..` climbs out, and `messages` turns an erase into a
     * withdrawal. Such an id is left blank, which the server refuses.
     */
    public static function forUrl(string $method, string $path): string
    {
        return implode('/', array_map(static fn (string $segment): string => match (true) {
            !str_contains($segment, '%2F') => $segment,
            str_contains($segment, '%2F..%2F'),
            str_contains($segment, '%2Fmessages%2F') && $method === 'DELETE' => '%20',
            default => "%20$segment%20",
        }, explode('/', $path)));
    }
}
