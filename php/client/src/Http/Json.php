<?php

declare(strict_types=1);

namespace Runctl\Http;

use Runctl\InvalidRequestException;

/**
 * Writes request bodies.
 *
 * @internal
 */
final class Json
{
    private const FLAGS = JSON_UNESCAPED_SLASHES | JSON_UNESCAPED_UNICODE | JSON_PRESERVE_ZERO_FRACTION;
    /** The server's limit. */
    private const MAX_DEPTH = 64;
    /** An array that contains itself has no innermost key. */
    private const MAX_KEYS_NAMED = 8;

    /**
     * @param array<string, mixed> $fields
     * @throws InvalidRequestException Naming the value that JSON cannot carry, such as `metadata.usage.cost`.
     */
    public static function encode(array $fields): string
    {
        try {
            return json_encode((object) $fields, self::FLAGS | JSON_THROW_ON_ERROR, self::MAX_DEPTH);
        } catch (\JsonException $e) {
            $name = implode('.', self::locate($fields, $e->getCode()));
            throw InvalidRequestException::because("$name cannot be sent as JSON: {$e->getMessage()}.", $e);
        }
    }

    /** @return list<string|int> The keys that lead to a value with json_encode()'s $error. */
    private static function locate(mixed $value, int $error, int $depth = 1): array
    {
        if ($depth > self::MAX_KEYS_NAMED || !(is_array($value) || $value instanceof \stdClass)) {
            return [];
        }
        foreach ($value as $key => $member) {
            if (json_encode($member, self::FLAGS, self::MAX_DEPTH - $depth) === false && json_last_error() === $error) {
                return [$key, ...self::locate($member, $error, $depth + 1)];
            }
        }
        return [];
    }
}
