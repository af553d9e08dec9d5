<?php

declare(strict_types=1);

namespace Runctl\WordPress\Assistant;

use Runctl\RunStatus;
use Runctl\Turn;
use WordPress\AiClient\Messages\DTO\MessagePart;
use WordPress\AiClient\Messages\DTO\ModelMessage;
use WordPress\AiClient\Messages\DTO\UserMessage;

/** Tells the model of a session's earlier turns. */
final class History
{
    public const TURNS = 50;

    /** @param int $maxLength In characters. */
    public function __construct(private readonly int $maxLength)
    {
    }

    /**
     * The newest turns that fit, oldest first.
     *
     * @param array<Turn> $turns
     * @return list<UserMessage|ModelMessage>
     */
    public function messages(array $turns): array
    {
        $messages = [];
        $room = $this->maxLength;
        foreach (array_reverse($turns) as $turn) {
            $reply = self::reply($turn);
            // The provider may have refused this very message, and would then refuse every one after it.
            if ($reply === '') {
                continue;
            }
            $room -= mb_strlen($turn->message . $reply, 'UTF-8');
            if ($room < 0) {
                break;
            }
            $asked = new UserMessage([new MessagePart($turn->message)]);
            array_unshift($messages, $asked, new ModelMessage([new MessagePart($reply)]));
        }
        return $messages;
    }

    /** A turn that failed after a refund does not say so, and the model must not think that none was made. */
    private static function reply(Turn $turn): string
    {
        $reply = trim($turn->reply);
        if ($turn->status === RunStatus::Completed || ($reply === '' && $turn->tools === [])) {
            return $reply;
        }
        $note = 'This reply was not finished.';
        foreach ($turn->tools as $tool) {
            $note .= sprintf(' It called %s with %s.', $tool['name'], wp_json_encode($tool['input']));
        }
        return ltrim("$reply\n\n[$note]");
    }
}
