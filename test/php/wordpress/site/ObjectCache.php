<?php

declare(strict_types=1);

namespace Runctl\Tests;

/** A persistent object cache on Redis. Like real ones, it also keeps what it has read for the rest of the request. */
final class ObjectCache
{
    public int $site = 1;
    /** @var list<string> */
    public array $globalGroups = [];
    /** @var array<string, string> */
    private array $seen = [];
    private \Redis $redis;

    public function __construct(string $socket)
    {
        $this->redis = new \Redis();
        $this->redis->connect($socket);
    }

    public function get(string|int $key, string $group, ?bool &$found = null): mixed
    {
        $name = $this->name($key, $group);
        $bytes = $this->seen[$name] ?? $this->redis->get($name);
        $found = $bytes !== false;
        return $found ? unserialize($this->seen[$name] = $bytes) : false;
    }

    public function set(string|int $key, mixed $value, string $group): bool
    {
        $name = $this->name($key, $group);
        return $this->redis->set($name, $this->seen[$name] = serialize($value));
    }

    public function delete(string|int $key, string $group): bool
    {
        $name = $this->name($key, $group);
        unset($this->seen[$name]);
        return $this->redis->del($name) > 0;
    }

    public function flushRuntime(): void
    {
        $this->seen = [];
    }

    public function flush(): bool
    {
        $this->flushRuntime();
        return $this->redis->flushAll();
    }

    private function name(string|int $key, string $group): string
    {
        return implode(':', [in_array($group, $this->globalGroups, true) ? 0 : $this->site, $group, $key]);
    }
}
