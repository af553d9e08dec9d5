<?php

declare(strict_types=1);

namespace Runctl\Steps;

use Runctl\Http\Json;

/**
 * What a job knows of its past: the message's steps in the order recorded, and where this run last stopped.
 *
 * @internal
 */
final class Journal
{
    /** @var array<string, Step> */
    private array $steps = [];

    /** @param string|null $continues The step at which this very run stopped. */
    private function __construct(public readonly ?string $continues)
    {
    }

    /** @param array<string, string> $take The members of a take's reply, as JSON text. */
    public static function ofTake(array $take): self
    {
        $journal = new self(Json::decode($take['continues'] ?? 'null'));
        foreach (Json::members($take['steps'] ?? '[]') as $step) {
            $journal->add(Step::fromJson($step));
        }
        return $journal;
    }

    /** @return list<string> */
    public function namesWithText(): array
    {
        return array_column(array_filter($this->steps, static fn (Step $step): bool => $step->text !== ''), 'name');
    }

    public function find(string $name): ?Step
    {
        return $this->steps[$name] ?? null;
    }

    public function add(Step $step): void
    {
        $this->steps[$step->name] = $step;
    }

    public function hasStepsInside(string $name): bool
    {
        $isInside = static fn (Step $step): bool => StepNames::isInside($step->name, $name);
        return array_filter($this->steps, $isInside) !== [];
    }

    /** Whether the next attempt would run a failed step again. It does unless the handler went on from that failure. */
    public function wouldRunAgain(string $name): bool
    {
        foreach (array_reverse($this->steps) as $step) {
            if ($step->status !== Step::FAILED || $step->once) {
                return $this->find($name) === null;
            }
            if ($step->name === $name) {
                break;
            }
        }
        return true;
    }
}
