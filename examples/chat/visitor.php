<?php

declare(strict_types=1);

namespace Demo;

/** Who is asking, which is also the id of their one session. A cookie stands in for a login. */
function visitor(): string
{
    $cookie = $_COOKIE['visitor'] ?? null;
    if (!is_string($cookie)) {
        $cookie = bin2hex(random_bytes(16));
        setcookie('visitor', $cookie, ['httponly' => true, 'samesite' => 'Lax']);
    }
    return hash('sha256', $cookie);
}

/** Where browsers reach runctl. */
function publicUrl(): string
{
    return getenv('RUNCTL_PUBLIC_URL') ?: getenv('RUNCTL_URL');
}
