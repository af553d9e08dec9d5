<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Client;
use Runctl\Http\Request;
use Runctl\Http\Response;
use Runctl\Http\Transport;
use Runctl\RunctlException;

/** TEST_NGINX_URL is nginx, which decodes and resolves paths, and drops the Runctl-Path header. */
final class PathTest extends ClientTestCase
{
    public function testNoIdReachesAnotherThroughAProxyThatRewritesPaths(): void
    {
        $client = new Client(getenv('TEST_NGINX_URL'), getenv('TEST_KEY'), retryFor: 0);
        $chat = $client->forOwner('user', $this->owner);
        $s = $this->session;
        $message = $chat->send($s, 'kept')->queuedMessageId;
        $aliases = ["$s/", "/$s", "$s//", "./$s", "$s/.", "$s/x/..", "x/../$s", "../sessions/$s", "$s/ "];
        foreach ([...$aliases, "$s/messages", "$s/messages/$message", "x/../../../../outside/x"] as $id) {
            $calls = [
                fn () => $chat->eraseSession($id),
                fn () => $chat->claim($id),
                fn () => $chat->getSession($id),
                fn () => $chat->withdraw($id, $message),
                fn () => $client->acquireLease($id, 30),
                fn () => $chat->withdraw($s, "$message/"),
                fn () => $chat->withdraw($s, '../'),
            ];
            foreach ($calls as $n => $call) {
                try {
                    $call();
                    self::fail("Call $n with $id reached a route.");
                } catch (RunctlException $e) {
                    self::assertNotNull($e->requestId, "Call $n with $id left the base URL.");
                }
            }
        }
        self::assertSame(['kept'], $this->waiting());
    }

    public function testIdsWithSlashesWorkWithoutAProxy(): void
    {
        $s = $this->session;
        foreach (["$s/", "/$s", "../$s", "$s/..", "$s/./a", "https://site.test/$s/", "$s/messages"] as $id) {
            $this->chat->send($this->chat->createSession($id), $id);
            self::assertSame($id, $this->chat->messages($id)[0]->message);
            self::assertSame($id, $this->client->withLease($id, 30, fn ($lease) => $lease->name));
            $this->chat->eraseSession($id);
        }
        self::assertSame([], [...$this->chat->sessions()]);
    }

    public function testSendsThePathAndTheKeyInHeadersOfTheirOwn(): void
    {
        $spy = new class implements Transport {
            public array $sent = [];

            public function send(Request $request): Response
            {
                $this->sent[] = [$request->headers['Runctl-Path'] ?? null, $request->headers['Runctl-Key']];
                return new Response(200, '{"events":[],"cursor":"0","has_more":false}');
            }
        };
        $client = new Client('http://runctl.test/base/', "key\n", transport: $spy);
        $client->unowned()->eraseSession('post/');
        $client->unowned()->events('a/../b', limit: 1);
        $client->ping();
        self::assertSame(
            [['/v1/sessions/post%2F', 'key'], ['/v1/runs/a%2F..%2Fb/events', 'key'], [null, 'key']],
            $spy->sent,
        );
    }
}
