<?php

declare(strict_types=1);

namespace Runctl\Http;

/** No complete reply arrived. */
final class TransportException extends \RuntimeException
{
    /** curl's codes for a failed name lookup (of proxy or host), connection, TLS handshake or certificate check. */
    private const BEFORE_SENDING = [5, 6, 7, 35, 60];

    /** @param bool $maybeSent False only if the server cannot have seen the request. */
    public function __construct(string $message, public readonly bool $maybeSent = true)
    {
        parent::__construct($message);
    }

    public static function fromCurl(int $code, string $message): self
    {
        return new self($message, !in_array($code, self::BEFORE_SENDING, true));
    }
}
