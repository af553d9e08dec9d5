<?php

declare(strict_types=1);

namespace Runctl\WordPress\Page;

use Runctl\Client;
use Runctl\TooManyRequestsException;

/** Gives logged-out visitors an identity in a cookie. It is signed, so that nobody makes up new ones at will. */
final class Visitors
{
    private const NEW_PER_HOUR = 10;

    public function register(): void
    {
        // Or whoever uses the browser next would find the chat from before the login.
        add_action('wp_logout', static fn () => self::cookie()->clear());
    }

    public static function areAllowed(): bool
    {
        return apply_filters('runctl_allow_visitors', false) === true;
    }

    /** This request's visitor as `visitor:key`, or null. The key does not give away the cookie. */
    public static function current(): ?string
    {
        [$secret, $signature] = explode('.', self::cookie()->get() . '.');
        if (!self::areAllowed() || !hash_equals(self::sign($secret), $signature)) {
            return null;
        }
        return 'visitor:' . substr(hash('sha256', $secret), 0, 32);
    }

    /**
     * Gives this request's visitor an identity, or makes the one that they have last longer.
     *
     * @throws TooManyRequestsException If their address has had its share of new ones.
     */
    public static function identify(Client $client): void
    {
        if (self::current() !== null) {
            self::cookie()->set(self::cookie()->get());
            return;
        }
        HourlyLimit::take($client, 'address:' . self::address(), self::NEW_PER_HOUR);
        $secret = bin2hex(random_bytes(16));
        self::cookie()->set($secret . '.' . self::sign($secret));
    }

    /** One IPv6 customer has at least a /64, so that counts as one address. */
    private static function address(): string
    {
        $address = (string) apply_filters('runctl_visitor_address', $_SERVER['REMOTE_ADDR'] ?? '');
        if (filter_var($address, FILTER_VALIDATE_IP, FILTER_FLAG_IPV6) === false) {
            return $address;
        }
        $bytes = inet_pton($address);
        $isMappedIpv4 = str_starts_with($bytes, str_repeat("\0", 10) . "\xff\xff");
        return $isMappedIpv4 ? inet_ntop(substr($bytes, 12)) : bin2hex(substr($bytes, 0, 8));
    }

    private static function sign(string $secret): string
    {
        return hash_hmac('sha256', "runctl visitor $secret", wp_salt());
    }

    private static function cookie(): Cookie
    {
        return new Cookie('runctl_visitor');
    }
}
