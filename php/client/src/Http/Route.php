<?php

declare(strict_types=1);

namespace Runctl\Http;

/**
 * How this process reaches a server: with the proxy, certificates and headers that WordPress last chose for it.
 *
 * @internal
 */
final class Route
{
    /** @var array<string, self> By origin. */
    private static array $known = [];

    /**
     * @param bool|string $verify Whether to check the server's certificate, or a file of authorities to check it by.
     * @param string|null $proxy As `host:port`, with $proxyLogin as `user:password`. Null leaves it to the environment.
     * @param array<string, string> $headers What the site adds to each request.
     */
    public function __construct(
        public readonly bool|string $verify = true,
        public readonly ?string $proxy = null,
        #[\SensitiveParameter] public readonly ?string $proxyLogin = null,
        #[\SensitiveParameter] public readonly array $headers = [],
    ) {
    }

    /** The default one, unless WordPress has chosen another. */
    public static function for(string $url): self
    {
        return self::$known[self::originOf($url)] ?? new self();
    }

    public static function isKnownFor(string $url): bool
    {
        return isset(self::$known[self::originOf($url)]);
    }

    public function rememberFor(string $url): void
    {
        self::$known[self::originOf($url)] = $this;
    }

    /** Whether curl would send a request for $url to a proxy. */
    public function isProxied(string $url): bool
    {
        if (Loopback::matches($url)) {
            return false;
        }
        $scheme = strtolower(parse_url($url, PHP_URL_SCHEME));
        $variables = ["{$scheme}_proxy", 'all_proxy', 'ALL_PROXY', ...($scheme === 'https' ? ['HTTPS_PROXY'] : [])];
        $inEnvironment = array_filter($variables, static fn (string $name): bool => (bool) getenv($name, true)) !== [];
        return $this->proxy !== null || ($inEnvironment && !self::isExempt(parse_url($url, PHP_URL_HOST)));
    }

    private static function isExempt(string $host): bool
    {
        foreach (preg_split('/[\s,]+/', getenv('no_proxy', true) ?: (string) getenv('NO_PROXY', true)) as $name) {
            if ($name === '*' || str_ends_with(strtolower(".$host"), strtolower('.' . ltrim($name, '.')))) {
                return true;
            }
        }
        return false;
    }

    private static function originOf(string $url): string
    {
        return implode('/', array_slice(explode('/', $url), 0, 3));
    }
}
