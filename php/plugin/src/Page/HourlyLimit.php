<?php

declare(strict_types=1);

namespace Runctl\WordPress\Page;

use Runctl\Client;
use Runctl\TooManyRequestsException;

/** Counts what somebody does within an hour of their first time, across the network. */
final class HourlyLimit
{
    /**
     * @param string $who Only a keyed hash of it is stored.
     * @throws TooManyRequestsException If $who has had $limit already.
     */
    public static function take(Client $client, string $who, int $limit): void
    {
        $transient = 'runctl_limit_' . wp_hash($who);
        // A transient cannot be changed atomically, and requests that came together would count as one.
        $client->forSite(get_main_site_id())->withLease(
            'runctl-hourly-limit',
            ttlSeconds: 10,
            work: static fn () => self::count($transient, $limit),
            waitSeconds: 3,
        );
    }

    private static function count(string $transient, int $limit): void
    {
        [$count, $ends] = get_site_transient($transient) ?: [0, time() + HOUR_IN_SECONDS];
        $seconds = max(1, $ends - time());
        if ($count >= $limit) {
            $message = "The limit of $limit in an hour is reached.";
            throw new TooManyRequestsException($message, 'hourly_limit', retryAfter: $seconds);
        }
        set_site_transient($transient, [$count + 1, $ends], $seconds);
    }
}
