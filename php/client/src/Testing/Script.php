<?php

declare(strict_types=1);

namespace Runctl\Testing;

use Runctl\Steps\Step;

/**
 * What a test has said will happen: the model's replies, and the worker's crashes.
 *
 * @internal
 */
final class Script
{
    /** @var list<array<string, mixed>> */
    public array $requests = [];

    /** @var list<\Closure(array<string, mixed>): ?array<string, mixed>> Each takes a request. */
    private array $calls = [];
    /** @var list<string> */
    private array $crashes = [];
    private ?\LogicException $mistake = null;

    /** @param string|array<string, mixed>|\Closure $reply */
    public function addReply(string|array|\Closure $reply): void
    {
        $this->calls[] = static function (array $request) use ($reply): array {
            $reply = $reply instanceof \Closure ? $reply($request) : $reply;
            $whole = is_string($reply) ? ModelReplies::withText($request['url'], $reply) : $reply;
            return ['status' => Step::DONE, 'result' => $whole, 'text' => ModelReplies::textOf($whole)];
        };
    }

    public function addFailure(string $error, bool $retryable): void
    {
        $step = ['status' => Step::FAILED, 'error' => $error, 'retryable' => $retryable];
        $this->calls[] = static fn (): array => $step;
    }

    public function addBudgetRefusal(): void
    {
        $this->calls[] = static fn (): ?array => null;
    }

    public function addCrash(string $when, string $step): void
    {
        $this->crashes[] = "$when $step";
    }

    /**
     * @param array<string, mixed> $request
     * @return array<string, mixed>|null The fields of the call's step, or null if it is over its budget.
     */
    public function callModel(array $request): ?array
    {
        $this->requests[] = array_diff_key($request, ['claim_token' => null]);
        if ($this->calls === []) {
            throw $this->mistake("The step {$request['step']} calls the model, and modelReplies() has no reply left.");
        }
        return array_shift($this->calls)(end($this->requests));
    }

    public function takeCrash(string $when, string $step): bool
    {
        $at = array_search("$when $step", $this->crashes, true);
        if ($at !== false) {
            array_splice($this->crashes, $at, 1);
        }
        return $at !== false;
    }

    /** An exception that must reach the test, even if the handler catches it. */
    public function mistake(string $message): \LogicException
    {
        $this->mistake ??= new \LogicException($message);
        return $this->mistake;
    }

    public function takeMistake(): ?\LogicException
    {
        [$mistake, $this->mistake] = [$this->mistake, null];
        return $mistake;
    }
}
