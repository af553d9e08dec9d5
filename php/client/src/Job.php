<?php

declare(strict_types=1);

namespace Runctl;

use Runctl\Http\Connection;
use Runctl\Http\Json;
use Runctl\Http\RetryWindow;
use Runctl\Steps\Journal;
use Runctl\Work\JobRunner;

/** A run that runctl has started for one message, and has handed to this process. Get one from Client::take(). */
final class Job
{
    /** The conversations of the job's owner, in its workspace. */
    public readonly Chat $chat;
    public readonly Run $run;
    public readonly Message $message;
    /** With $ownerKey, null for a session that has no owner. */
    public readonly ?string $ownerType;
    public readonly ?string $ownerKey;
    /** As `type:id`, or null for the site's own sessions. */
    public readonly ?string $workspace;
    /** The run's latest pause that was answered, an approval included. */
    public readonly ?Resumed $resumed;

    private readonly Connection $connection;
    private readonly RetryWindow $retryWindow;
    private readonly Journal $journal;

    /**
     * @internal
     * @param string $json A take's reply.
     */
    public function __construct(Connection $connection, string $json, public readonly int $ttlSeconds)
    {
        $members = Json::members($json);
        $reply = array_map(Json::decode(...), array_diff_key($members, ['steps' => null]));
        $this->run = Run::fromArray($reply);
        $this->message = Message::fromArray($reply['message']);
        [$this->ownerType, $this->ownerKey] = isset($reply['owner']) ? explode(':', $reply['owner'], 2) : [null, null];
        $this->workspace = $reply['workspace'] ?? null;
        $this->resumed = isset($reply['resumed']) ? Resumed::fromArray($reply['resumed']) : null;
        $this->journal = Journal::ofTake($members);

        if (isset($reply['owner'])) {
            $connection = $connection->withHeader('Runctl-Owner', $reply['owner']);
        }
        if ($this->workspace !== null) {
            $connection = $connection->withHeader('Runctl-Workspace', $this->workspace);
        }
        $this->retryWindow = new RetryWindow();
        $this->connection = $connection->withRetryWindow($this->retryWindow);
        $this->chat = new Chat($this->connection);
    }

    /**
     * Hands the message to $handler, and then ends or pauses the job, or leaves it with runctl for a model call.
     *
     * What $handler throws fails the job and goes to PHP's error log. The job also fails if the process ends.
     *
     * @param callable(Message, Worker): mixed $handler
     */
    public function work(callable $handler): void
    {
        $runner = $this->newRunner();
        $runner->attach();
        $runner->run($handler);
    }

    /** @internal */
    public function newRunner(): JobRunner
    {
        return new JobRunner($this, $this->journal, $this->connection, $this->retryWindow);
    }
}
