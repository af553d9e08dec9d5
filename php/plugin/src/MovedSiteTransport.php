<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\Http\Request;
use Runctl\Http\Response;
use Runctl\Http\Transport;

/**
 * After a move, looks for a session or a run under the former names of the workspace `site:<home URL>`.
 *
 * The new name comes first, since a conversation store may have been rewritten to it, and new sessions get it.
 * A call is repeated only after a refusal, which has changed nothing.
 */
final class MovedSiteTransport implements Transport
{
    private const HEADER = 'Runctl-Workspace';

    /** @param list<string> $former */
    public function __construct(
        private readonly Transport $next,
        private readonly string $current,
        private readonly array $former,
    ) {
    }

    public function send(Request $request): Response
    {
        $response = $this->next->send($request);
        if (($request->headers[self::HEADER] ?? null) !== $this->current || !self::isNotThere($response)) {
            return $response;
        }
        foreach ($this->former as $name) {
            $other = $this->next->send(
                new Request(...['headers' => [self::HEADER => $name] + $request->headers] + get_object_vars($request)),
            );
            if (!self::isNotThere($other)) {
                return $other;
            }
        }
        return $response;
    }

    private static function isNotThere(Response $response): bool
    {
        $code = $response->status < 400 ? null : json_decode($response->body, true)['code'] ?? null;
        return $code === 'owner_forbidden' || $code === 'not_found';
    }
}
