<?php

declare(strict_types=1);

namespace Runctl;

/** Unwinds a job's handler after Worker::pause(). Job::work() catches it, so a handler must let it pass. */
final class RunPaused extends \Exception
{
    /**
     * @internal
     * @param array<string, mixed> $request
     * @param array<string, mixed> $state
     */
    public function __construct(
        public readonly array $request,
        public readonly array $state,
        public readonly RunStatus $status,
        public readonly ?string $step = null,
        public readonly ?Approver $approver = null,
    ) {
        parent::__construct('The job is pausing.');
    }
}
