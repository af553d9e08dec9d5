<?php

declare(strict_types=1);

namespace Runctl;

/**
 * Cuts text at character boundaries, without mbstring.
 *
 * @internal
 */
final class Utf8
{
    private const UNFINISHED = '/(?:[\xC2-\xDF]|[\xE0-\xEF][\x80-\xBF]?|[\xF0-\xF4][\x80-\xBF]{0,2})$/D';

    public static function isValid(string $text): bool
    {
        return preg_match('//u', $text) === 1;
    }

    /** @return array{string, string} The text, and the first bytes of a character that it ends in the middle of. */
    public static function cutUnfinished(string $text): array
    {
        $tail = preg_match(self::UNFINISHED, substr($text, -3), $match) === 1 ? $match[0] : '';
        return [substr($text, 0, strlen($text) - strlen($tail)), $tail];
    }

    /** The start of any bytes as valid text, with U+FFFD for what is not UTF-8. */
    public static function fit(string $bytes, int $maxBytes): string
    {
        $text = json_decode(json_encode(substr($bytes, 0, $maxBytes + 3), JSON_INVALID_UTF8_SUBSTITUTE));
        return self::split($text, $maxBytes)[0];
    }

    /**
     * @param int $maxBytes At least 4, which any character fits.
     * @return list<string>
     */
    public static function split(string $text, int $maxBytes): array
    {
        $parts = [];
        for ($at = 0; strlen($text) - $at > $maxBytes; $at += strlen($part)) {
            $part = self::cutUnfinished(substr($text, $at, $maxBytes))[0];
            $parts[] = $part;
        }
        return [...$parts, substr($text, $at)];
    }
}
