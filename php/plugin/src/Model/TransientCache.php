<?php

declare(strict_types=1);

namespace Runctl\WordPress\Model;

use WordPress\AiClient\AiClient;

/**
 * Keeps the AI Client's lists of models from one request to the next, on a site whose object cache does not.
 *
 * Without it, each pass of a handler would ask every provider for its models, and might choose another.
 */
final class TransientCache extends \WP_AI_Client_Cache
{
    /** The AI Client takes a list as proof that a provider is set up, so one must not outlive a removed key by long. */
    private const SECONDS = 600;

    /** Runs $call with this cache. The Connectors screen checks a key by listing models, and must never meet it. */
    public static function during(callable $call): mixed
    {
        $usual = AiClient::getCache();
        if (wp_using_ext_object_cache() || $usual === null || $usual::class !== parent::class) {
            return $call();
        }
        AiClient::setCache(new self());
        try {
            return $call();
        } finally {
            AiClient::setCache($usual);
        }
    }

    public function has(mixed $key): bool
    {
        $this->load($key);
        return parent::has($key);
    }

    public function get(mixed $key, mixed $default = null): mixed
    {
        $this->load($key);
        return parent::get($key, $default);
    }

    public function set(mixed $key, mixed $value, mixed $ttl = null): bool
    {
        $seconds = is_int($ttl) && $ttl > 0 ? min($ttl, self::SECONDS) : self::SECONDS;
        set_transient(self::transient($key), $value, $seconds);
        return parent::set($key, $value, $ttl);
    }

    public function delete(mixed $key): bool
    {
        delete_transient(self::transient($key));
        return parent::delete($key);
    }

    /** Copies the value into memory, so that it cannot expire between has() and get(). */
    private function load(string $key): void
    {
        $value = parent::has($key) ? false : get_transient(self::transient($key));
        if ($value !== false) {
            parent::set($key, $value);
        }
    }

    private static function transient(string $key): string
    {
        return 'runctl_models_' . md5($key);
    }
}
