<?php

declare(strict_types=1);

namespace Runctl\Steps;

use Runctl\Http\Json;
use Runctl\ModelFailed;
use Runctl\StepFailed;

/**
 * One entry of a message's journal.
 *
 * @internal
 */
final class Step
{
    public const BEGUN = 'begun';
    public const DONE = 'done';
    public const FAILED = 'failed';

    /**
     * @param string $resultJson Kept as text, so that a model's reply loses nothing.
     * @param bool $once Whether it was begun before it ran.
     * @param array<string, mixed> $request What an approval asked.
     */
    public function __construct(
        public readonly string $name,
        public readonly string $status,
        public readonly string $resultJson = 'null',
        public readonly string $error = '',
        public readonly string $text = '',
        public readonly bool $once = false,
        public readonly array $request = [],
        public readonly bool $retryable = false,
        public readonly ?int $retryAfterSeconds = null,
    ) {
    }

    public static function fromJson(string $json): self
    {
        $members = Json::members($json);
        $data = array_map(Json::decode(...), array_diff_key($members, ['result' => null]));
        return new self(
            name: $data['name'],
            status: $data['status'],
            resultJson: $members['result'] ?? 'null',
            error: $data['error'] ?? '',
            text: $data['text'] ?? '',
            once: $data['once'] ?? false,
            request: $data['request'] ?? [],
            retryable: $data['retryable'] ?? false,
            retryAfterSeconds: empty($data['retry_after_seconds']) ? null : $data['retry_after_seconds'],
        );
    }

    /**
     * @param \Throwable|null $cause What it threw, if it has run in this pass.
     * @throws StepFailed
     */
    public function result(?\Throwable $cause = null): mixed
    {
        return match ($this->status) {
            self::DONE => Json::decode($this->resultJson),
            self::BEGUN => throw new StepFailed(
                "The step $this->name was begun and never finished, so its outcome is unknown.",
                $this->name,
                outcomeUnknown: true,
            ),
            default => throw new StepFailed(
                $this->error,
                $this->name,
                $this->retryable && !$this->once,
                $this->retryAfterSeconds,
                previous: $cause,
            ),
        };
    }

    /** @throws ModelFailed */
    public function modelReply(): string
    {
        if ($this->status === self::DONE) {
            return $this->resultJson;
        }
        $reply = Json::decode($this->resultJson);
        throw new ModelFailed(
            $this->error,
            $this->name,
            $this->retryable,
            $this->retryAfterSeconds,
            $reply['status'] ?? null,
            $reply['body'] ?? null,
        );
    }
}
