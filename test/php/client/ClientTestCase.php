<?php

declare(strict_types=1);

namespace Runctl\Tests;

use PHPUnit\Framework\TestCase;
use Runctl\Chat;
use Runctl\Client;

/** Gives each test its own owner and session on the real server, which the Go test has started. */
abstract class ClientTestCase extends TestCase
{
    use ErrorLog;
    use Refusals;

    protected Client $client;
    protected Chat $chat;
    protected string $owner;
    protected string $session;
    private string $scriptId;

    protected function setUp(): void
    {
        $this->client = new Client(getenv('TEST_URL'), getenv('TEST_KEY'));
        $this->owner = self::unique();
        $this->chat = $this->client->forOwner('user', $this->owner);
        $this->session = $this->chat->createSession();
    }

    protected static function unique(): string
    {
        return 'x' . bin2hex(random_bytes(8));
    }

    protected static function throwing(\Throwable $cause): \Closure
    {
        return static function () use ($cause): never {
            throw $cause;
        };
    }

    /** A client whose requests meet, in turn, the faults in $script. See faults_test.go for their names. */
    protected function faultyClient(string $script, float $retryFor = 30): Client
    {
        $this->scriptId = self::unique();
        return new Client(getenv('TEST_FAULTS_URL') . "/$this->scriptId/$script", getenv('TEST_KEY'), 30, $retryFor);
    }

    protected function faultyChat(string $script, float $retryFor = 30): Chat
    {
        return $this->faultyClient($script, $retryFor)->forOwner('user', $this->owner);
    }

    /** How many requests the latest faulty client has made. */
    protected function attempts(): int
    {
        return (int) file_get_contents(getenv('TEST_FAULTS_URL') . "/$this->scriptId");
    }

    /** @return list<string> */
    protected function waiting(): array
    {
        return array_column($this->chat->messages($this->session), 'message');
    }
}
