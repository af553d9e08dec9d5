<?php

declare(strict_types=1);

namespace Runctl;

/** What the server is doing, across all sites. */
final class ServerStatus
{
    /**
     * @param JobCounts|null $jobs Null on a layout that has no jobs.
     * @param WakeStatus|null $wakes Null if the server has no --wake-url.
     * @param string|null $sessions The name of the session source, such as `builtin`.
     * @param list<string> $modelOrigins Where the server may send model calls.
     */
    public function __construct(
        public readonly string $version,
        public readonly string $layout,
        public readonly ?JobCounts $jobs,
        public readonly ?WakeStatus $wakes,
        public readonly ?string $sessions = null,
        public readonly array $modelOrigins = [],
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['version'],
            $data['layout'],
            isset($data['jobs']) ? JobCounts::fromArray($data['jobs']) : null,
            isset($data['wakes']) ? WakeStatus::fromArray($data['wakes']) : null,
            $data['sessions'] ?? null,
            $data['model_origins'] ?? [],
        );
    }
}
