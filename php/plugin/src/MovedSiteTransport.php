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
 * A call is repeated only after a refusal, which has changed nothing. An erase is never refused for finding nothing,
 * so it goes to every name.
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
        $first = $this->next->send($request);
        if (($request->headers[self::HEADER] ?? null) !== $this->current) {
            return $first;
        }
        $response = $first;
        foreach ($this->former as $name) {
            if (!self::isNotThere($response) && !self::hasErased($request, $response)) {
                break;
            }
            $response = $this->next->send(
                new Request(...['headers' => [self::HEADER => $name] + $request->headers] + get_object_vars($request)),
            );
        }
        return self::isNotThere($response) ? $first : $response;
    }

    private static function hasErased(Request $request, Response $response): bool
    {
        return $request->method === 'DELETE' && $response->status === 204
            && preg_match('~^/v1/sessions/[^/]+$~D', $request->headers['Runctl-Path']) === 1;
    }

    private static function isNotThere(Response $response): bool
    {
        $code = $response->status < 400 ? null : json_decode($response->body, true)['code'] ?? null;
        return $code === 'owner_forbidden' || $code === 'not_found';
    }
}
