<?php

declare(strict_types=1);

namespace Runctl;

/** How a site answered a test wake. */
final class WakeTest
{
    /**
     * @param bool $delivered Whether a 2xx came.
     * @param int|null $status The HTTP status, or null if there was no reply.
     * @param string|null $code The code of a WordPress REST error in the reply.
     * @param string|null $location The target of a redirect.
     */
    public function __construct(
        public readonly string $wakeId,
        public readonly bool $delivered,
        public readonly ?int $status,
        public readonly ?string $code,
        public readonly ?string $location,
        public readonly string $cause,
    ) {
    }

    /** @internal */
    public static function fromArray(array $data): self
    {
        return new self(
            $data['wake_id'],
            $data['delivered'],
            $data['status'] ?? null,
            $data['code'] ?? null,
            $data['location'] ?? null,
            $data['cause'] ?? '',
        );
    }
}
