<?php

/** The drop-in: as much of WordPress's cache API as the tests reach. Entries never expire. */

declare(strict_types=1);

require __DIR__ . '/ObjectCache.php';

function wp_cache_init(): void
{
    $GLOBALS['wp_object_cache'] = new Runctl\Tests\ObjectCache(getenv('TEST_REDIS_SOCKET'));
}

function wp_cache_get(string|int $key, string $group = '', bool $force = false, mixed &$found = null): mixed
{
    $found = false;
    return $GLOBALS['wp_object_cache']->get($key, $group, $found);
}

function wp_cache_set(string|int $key, mixed $value, string $group = ''): bool
{
    return $GLOBALS['wp_object_cache']->set($key, $value, $group);
}

function wp_cache_add(string|int $key, mixed $value, string $group = ''): bool
{
    wp_cache_get($key, $group, false, $found);
    return !$found && wp_cache_set($key, $value, $group);
}

function wp_cache_replace(string|int $key, mixed $value, string $group = ''): bool
{
    wp_cache_get($key, $group, false, $found);
    return $found && wp_cache_set($key, $value, $group);
}

function wp_cache_delete(string|int $key, string $group = ''): bool
{
    return $GLOBALS['wp_object_cache']->delete($key, $group);
}

function wp_cache_flush(): bool
{
    return $GLOBALS['wp_object_cache']->flush();
}

function wp_cache_supports(string $feature): bool
{
    return $feature === 'flush_runtime';
}

function wp_cache_flush_runtime(): bool
{
    $GLOBALS['wp_object_cache']->flushRuntime();
    return true;
}

function wp_cache_switch_to_blog(int|string $site): void
{
    $GLOBALS['wp_object_cache']->site = (int) $site;
}

function wp_cache_add_global_groups(array|string $groups): void
{
    array_push($GLOBALS['wp_object_cache']->globalGroups, ...(array) $groups);
}

function wp_cache_add_non_persistent_groups(): void
{
}

function wp_cache_close(): void
{
}
