<?php

declare(strict_types=1);

namespace Runctl;

/** Any failure of a call. Each kind of refusal has a subclass; only OutcomeUnknownException may have changed state. */
class RunctlException extends \RuntimeException
{
    /**
     * @param string $errorCode The server's `code`, such as `already_started`.
     * @param int $status The HTTP status, or 0 if no reply arrived.
     * @param int|null $retryAfter Seconds that the server asked us to wait.
     * @param array<string, mixed> $problem The whole problem document, with facts such as `holder`.
     */
    public function __construct(
        string $message,
        public readonly string $errorCode,
        public readonly int $status = 0,
        public readonly ?string $requestId = null,
        public readonly ?int $retryAfter = null,
        public readonly array $problem = [],
        ?\Throwable $previous = null,
    ) {
        parent::__construct($message, $status, $previous);
    }
}
