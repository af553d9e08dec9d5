<?php

declare(strict_types=1);

namespace Runctl\WordPress\Page;

/** A visitor's cookie. Scripts cannot read it, other sites' POSTs lack it, and it reaches as far as a login's does. */
final class Cookie
{
    private const SECONDS = 30 * DAY_IN_SECONDS;

    private readonly string $name;

    public function __construct(string $name)
    {
        // The hash keeps apart two installations on one host.
        $this->name = $name . '_' . COOKIEHASH;
    }

    public function get(): ?string
    {
        $value = $_COOKIE[$this->name] ?? null;
        return is_string($value) && $value !== '' ? $value : null;
    }

    public function set(string $value): void
    {
        $this->send($value, time() + self::SECONDS);
        $_COOKIE[$this->name] = $value;
    }

    public function clear(): void
    {
        if ($this->get() !== null) {
            $this->send('', 1);
            unset($_COOKIE[$this->name]);
        }
    }

    private function send(string $value, int $expires): void
    {
        // wp-login.php must be able to clear it, and may be outside the home URL.
        foreach (array_unique([COOKIEPATH, SITECOOKIEPATH]) as $path) {
            setcookie($this->name, $value, [
                'expires' => $expires,
                'path' => $path,
                'domain' => (string) COOKIE_DOMAIN,
                'secure' => is_ssl() || str_starts_with(home_url(), 'https:'),
                'httponly' => true,
                'samesite' => 'Lax',
            ]);
        }
    }
}
