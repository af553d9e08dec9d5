<?php

declare(strict_types=1);

namespace Runctl\Http;

use Runctl\BudgetExceeded;
use Runctl\ConflictException;
use Runctl\ForbiddenException;
use Runctl\InvalidRequestException;
use Runctl\LockedException;
use Runctl\NotFoundException;
use Runctl\OutcomeUnknownException;
use Runctl\RunctlException;
use Runctl\TooManyRequestsException;
use Runctl\UnauthenticatedException;
use Runctl\UnavailableException;

/**
 * One failed attempt at a call, and what it tells us.
 *
 * @internal
 */
final class Failure
{
    private const CLASSES = [
        400 => InvalidRequestException::class,
        401 => UnauthenticatedException::class,
        403 => ForbiddenException::class,
        404 => NotFoundException::class,
        405 => InvalidRequestException::class,
        409 => ConflictException::class,
        413 => InvalidRequestException::class,
        415 => InvalidRequestException::class,
        422 => InvalidRequestException::class,
        423 => LockedException::class,
        429 => TooManyRequestsException::class,
        503 => UnavailableException::class,
    ];

    /** A held lease and a full queue also carry Retry-After, but they are answers, which the caller must hear. */
    private const TRANSIENT_CODES = ['lock_timeout', 'lock_lost', 'overloaded'];

    /**
     * @param bool $transient Another attempt may succeed.
     * @param bool $maybeApplied The server may have made the change.
     */
    private function __construct(
        public readonly RunctlException $exception,
        public readonly bool $transient,
        public readonly bool $maybeApplied,
    ) {
    }

    public static function ofTransport(TransportException $cause): self
    {
        $message = "No reply from runctl: {$cause->getMessage()}";
        return new self(new UnavailableException($message, 'no_reply', previous: $cause), true, $cause->maybeSent);
    }

    public static function ofResponse(Response $response): self
    {
        $status = $response->status;
        $retryAfter = self::seconds($response->retryAfter);
        $problem = json_decode($response->body, true);
        if (!is_string($problem['code'] ?? null) || !is_string($problem['request_id'] ?? null)) {
            // A gateway may have passed the request on before it failed, and a 2xx may have been cut short.
            $maybeApplied = $status >= 500 || $status < 300;
            $message = "HTTP $status, with a body that is not runctl's: check the URL and any proxy in between.";
            $exception = new UnavailableException($message, 'unexpected_reply', $status, retryAfter: $retryAfter);
            return new self($exception, $maybeApplied || $status === 429, $maybeApplied);
        }

        $code = $problem['code'];
        $class = self::classOf($code, $status);
        $message = ($problem['detail'] ?? 'runctl refused the call') . " ($code)";
        return new self(
            new $class($message, $code, $status, $problem['request_id'], $retryAfter, $problem),
            $status === 503 || in_array($code, self::TRANSIENT_CODES, true),
            $code === 'outcome_unknown',
        );
    }

    /** @return class-string<RunctlException> */
    public static function classOf(string $code, int $status): string
    {
        return $code === 'budget_exceeded' ? BudgetExceeded::class : self::CLASSES[$status] ?? RunctlException::class;
    }

    /** What to throw when this is the last attempt, and it or an earlier one may have been applied. */
    public function asOutcomeUnknown(): OutcomeUnknownException
    {
        $cause = $this->exception;
        return new OutcomeUnknownException(
            "The call may have taken effect. {$cause->getMessage()}",
            'outcome_unknown',
            $cause->status,
            $cause->requestId,
            $cause->retryAfter,
            $cause->problem,
            $cause,
        );
    }

    /** Retry-After is a number of seconds or, from some proxies, a date. */
    private static function seconds(string $retryAfter): ?int
    {
        if (preg_match('/^\d+$/', $retryAfter) === 1) {
            return (int) $retryAfter;
        }
        $date = strtotime($retryAfter);
        return $date === false ? null : max(0, $date - time());
    }
}
