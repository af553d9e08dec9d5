<?php

declare(strict_types=1);

namespace Runctl\Http;

use Runctl\InvalidRequestException;

/**
 * Writes request bodies, and reads replies.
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
     * @param array<string, mixed> $fields Each may be a RawJson.
     * @throws InvalidRequestException Naming the value that JSON cannot carry, such as `metadata.usage.cost`.
     */
    public static function encode(array $fields): string
    {
        $members = [];
        foreach ($fields as $name => $value) {
            $members[] = "\"$name\":" . ($value instanceof RawJson ? $value->text : self::encodeField($name, $value));
        }
        return '{' . implode(',', $members) . '}';
    }

    /** @throws InvalidRequestException As encode() does. */
    public static function encodeField(string $name, mixed $value): string
    {
        try {
            return json_encode($value, self::FLAGS | JSON_THROW_ON_ERROR, self::MAX_DEPTH - 1);
        } catch (\JsonException $e) {
            $path = implode('.', self::locate([$name => $value], $e->getCode()));
            throw InvalidRequestException::because("$path cannot be sent as JSON: {$e->getMessage()}.", $e);
        }
    }

    /** Objects become arrays. Text that is not JSON gives null. */
    public static function decode(string $json): mixed
    {
        return json_decode($json, true, flags: JSON_BIGINT_AS_STRING);
    }

    /**
     * Cuts a valid object or list into the text of its members, which decoding and encoding again would alter.
     *
     * @return array<string|int, string>
     */
    public static function members(string $json): array
    {
        $members = [];
        $key = null;
        $start = strcspn($json, '{[') + 1;
        for ($at = $start, $depth = 1; $depth > 0 && $at < strlen($json); $at++) {
            $at += strcspn($json, '"{}[]:,', $at);
            $mark = $json[$at];
            if ($mark === '"') {
                $at = self::endOfString($json, $at);
            } elseif ($mark === '{' || $mark === '[') {
                $depth++;
            } elseif ($mark === '}' || $mark === ']') {
                $depth--;
            }
            if ($depth === 0 || ($depth === 1 && ($mark === ':' || $mark === ','))) {
                $text = trim(substr($json, $start, $at - $start));
                $start = $at + 1;
                if ($mark === ':') {
                    $key = json_decode($text);
                } elseif ($text !== '') {
                    $members[$key ?? count($members)] = $text;
                }
            }
        }
        return $members;
    }

    /** The position of the quote that closes the one at $at. */
    private static function endOfString(string $json, int $at): int
    {
        $at += 1 + strcspn($json, '"\\', $at + 1);
        while ($json[$at] === '\\') {
            $at += 2 + strcspn($json, '"\\', $at + 2);
        }
        return $at;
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
