<?php

declare(strict_types=1);

namespace Runctl\Steps;

use Runctl\Http\Failure;
use Runctl\Http\Json;
use Runctl\InvalidRequestException;
use Runctl\ModelFailed;
use Runctl\RunctlException;
use Runctl\StepFailed;
use Runctl\Utf8;
use Runctl\Work\Ending;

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

    /** A model call that was not made. */
    public static function ofRefusal(string $name, RunctlException $refusal): self
    {
        $facts = [
            'code' => $refusal->errorCode,
            'status' => $refusal->status,
            'retry_after' => $refusal->retryAfter,
            'problem' => $refusal->problem,
        ];
        $error = Utf8::fit($refusal->getMessage(), Ending::MAX_ERROR_BYTES);
        return new self($name, self::FAILED, Json::encode(['refusal' => $facts]), $error);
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

    /**
     * @throws ModelFailed
     * @throws RunctlException The refusal, if the call was not made.
     */
    public function modelReply(): string
    {
        if ($this->status === self::DONE) {
            return $this->resultJson;
        }
        $reply = Json::decode($this->resultJson);
        if (isset($reply['refusal'])) {
            ['code' => $code, 'status' => $status, 'retry_after' => $wait, 'problem' => $problem] = $reply['refusal'];
            $class = $status === 0 ? InvalidRequestException::class : Failure::classOf($code, $status);
            throw new $class($this->error, $code, $status, $problem['request_id'] ?? null, $wait, $problem);
        }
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
