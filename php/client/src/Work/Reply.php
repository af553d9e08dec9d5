<?php

declare(strict_types=1);

namespace Runctl\Work;

use Runctl\Event;
use Runctl\InvalidRequestException;
use Runctl\Steps\Replay;
use Runctl\Utf8;

/**
 * What a handler writes and emits, on its way to the run: in whole characters, and without what was shown before.
 *
 * @internal
 */
final class Reply
{
    private const REASONING_TYPE = 'reasoning';

    /** @var array<string, string> By event type, the first bytes of a character whose rest is still to come. */
    private array $unfinished = [];
    /** @var list<string> The text so far of each step that is running, from the outermost. */
    private array $captured = [];

    public function __construct(private readonly RunOutput $output, private readonly Replay $replay = new Replay())
    {
    }

    public function write(string $text): void
    {
        $this->join(RunOutput::TEXT_TYPE, $this->wholeCharacters(RunOutput::TEXT_TYPE, 'text', $text));
    }

    /** @param array<string, mixed>|null $metadata */
    public function emit(string $type, ?string $message, ?array $metadata): ?Event
    {
        if ($message === null) {
            return $this->replay->drops() ? null : $this->output->emit($type, null, $metadata);
        }
        $message = $this->wholeCharacters($type, 'message', $message);
        $isText = $type === RunOutput::TEXT_TYPE;
        if (!$metadata && ($type === self::REASONING_TYPE || ($isText && $this->output->hasManyEvents()))) {
            $this->join($type, $message);
            return null;
        }
        $event = $this->replay->drops() ? null : $this->output->emit($type, $message, $metadata);
        if ($isText) {
            $this->noteShown($message);
        }
        return $event;
    }

    /** Starts to collect the text of a step. */
    public function startCapture(): void
    {
        $this->captured[] = '';
    }

    /** Returns the text since the latest startCapture(). It is also part of any step around that one. */
    public function endCapture(): string
    {
        $text = array_pop($this->captured);
        $this->noteShown($text);
        return $text;
    }

    /** Counts text that the page has already as part of the step that is running. */
    public function noteShown(string $text): void
    {
        if ($this->captured !== []) {
            $this->captured[array_key_last($this->captured)] .= $text;
        }
    }

    /** Writes the text of a step that an earlier attempt recorded. */
    public function repeat(string $text): void
    {
        $this->join(RunOutput::TEXT_TYPE, $text);
    }

    /** Ends a message's output. A character that was never finished becomes U+FFFD. */
    public function end(): void
    {
        $types = array_keys(array_filter($this->unfinished));
        $this->unfinished = [];
        foreach ($types as $type) {
            $this->emit((string) $type, "\u{FFFD}", null);
        }
        $this->output->flush();
    }

    private function join(string $type, string $text): void
    {
        if ($type === RunOutput::TEXT_TYPE) {
            $this->noteShown($text);
        }
        if ($text !== '' && !$this->replay->drops()) {
            $this->output->hold($type, $text);
        }
    }

    private function wholeCharacters(string $type, string $field, string $bytes): string
    {
        [$text, $tail] = Utf8::cutUnfinished(($this->unfinished[$type] ?? '') . $bytes);
        if (!Utf8::isValid($text)) {
            unset($this->unfinished[$type]);
            throw InvalidRequestException::because("$field cannot be sent: it is not valid UTF-8.");
        }
        $this->unfinished[$type] = $tail;
        return $text;
    }
}
