<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

use Runctl\Approver;
use Runctl\Client;
use Runctl\Session;
use Runctl\SessionState;

/** One page of the sessions in several states that the user may see. Its cursor is a state's index and the server's. */
final class SessionList
{
    private const ENOUGH = 50;
    /** Finding the failed sessions means reading all, so a page may end before it is full. */
    private const MAX_SECONDS = 2;

    /** @param list<Session> $sessions */
    private function __construct(public readonly array $sessions, public readonly ?string $next)
    {
    }

    /** @param list<SessionState|null> $states Null is any state. */
    public static function fetch(Client $client, array $states, ?string $sessionId, string $cursor): self
    {
        [$index, $within] = explode('.', $cursor, 2) + ['', ''];
        $index = max(0, (int) $index);
        $deadline = microtime(true) + self::MAX_SECONDS;
        $found = [];
        while ($index < count($states) && count($found) < self::ENOUGH && microtime(true) < $deadline) {
            $page = $client->sessionPage($states[$index], $within ?: null, $sessionId, Access::coversAll());
            foreach ($page->items as $session) {
                if (Access::covers($session->site, $session->workspace)) {
                    $found[self::keyOf($session)] ??= $session;
                }
            }
            [$index, $within] = $page->hasMore ? [$index, $page->cursor] : [$index + 1, ''];
        }
        $rank = static fn (Session $session): array => [!self::awaitsOperator($session), $session->since];
        usort($found, static fn (Session $a, Session $b): int => $rank($a) <=> $rank($b));
        return new self($found, $index < count($states) ? "$index.$within" : null);
    }

    public static function awaitsOperator(Session $session): bool
    {
        return $session->pause?->approver === Approver::Operator;
    }

    /** Owners whose names are not known differ in their runs. */
    private static function keyOf(Session $s): string
    {
        return serialize([$s->site, $s->workspace, $s->sessionId, $s->ownerType, $s->ownerKey ?? $s->causeRunId]);
    }
}
