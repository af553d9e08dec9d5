<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\Http\Json;
use Runctl\InvalidRequestException;
use Runctl\Utf8;

/**
 * Fits a message into the server's limit on an event, which counts its type, message and metadata.
 *
 * @internal
 */
final class EventText
{
    private const MAX_EVENT_BYTES = 64 << 10;
    /** Smaller parts would use up the run's events. */
    private const MIN_PART_BYTES = 1 << 10;

    /**
     * @param array<string, mixed>|null $metadata
     * @return non-empty-list<string|null> The message of each event. Whatever is refused is refused before the first.
     */
    public static function parts(string $type, ?string $message, ?array $metadata): array
    {
        if (!Utf8::isValid($message ?? '')) {
            throw InvalidRequestException::because('message cannot be sent: it is not valid UTF-8.');
        }
        $metadataBytes = $metadata ? strlen(Json::encodeField('metadata', $metadata)) : 0;
        $room = self::MAX_EVENT_BYTES - strlen($type) - $metadataBytes;
        if (strlen($message ?? '') <= $room) {
            return [$message];
        }
        if ($room < self::MIN_PART_BYTES) {
            $cause = "metadata cannot be sent: it has $metadataBytes bytes, and a whole event may have 64 KiB.";
            throw new InvalidRequestException($cause, 'too_large');
        }
        return Utf8::split($message, $room);
    }
}
