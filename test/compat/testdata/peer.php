<?php

/**
 * A PHP process that shares a state row with runctl, by agents-api's protocol.
 *
 * It reads one JSON command a line, and answers each with one line of JSON.
 * The first line says where the row is.
 */

declare(strict_types=1);

namespace Runctl\Test\Compat;

use mysqli;
use mysqli_sql_exception;

/** The row, its mutex, and the statements that PHP runs on them. */
final class SharedRow
{
    private const NAME = 'agents_api_chat_run_control';
    private const WAIT_SECONDS = 5;
    private const RETRY_MICROSECONDS = 50_000;

    /** @var array<string, array<string, mixed>> */
    public array $state = [];
    private string $mutex;
    private string $token = '';
    private string $held = '';

    public function __construct(private mysqli $db)
    {
        $this->mutex = '_agents_api_run_lock_' . hash('sha256', 'site:wp_options:' . self::NAME);
    }

    /** Takes the mutex for $ttl seconds and reads the row, unless the wait runs out. */
    public function open(float $ttl): bool
    {
        $this->token = bin2hex(random_bytes(16));
        for ($end = microtime(true) + self::WAIT_SECONDS; !$this->take($ttl); usleep(self::RETRY_MICROSECONDS)) {
            if (microtime(true) > $end) {
                return false;
            }
        }
        $stored = $this->read(self::NAME);
        $this->state = $stored === null
            ? ['runs' => [], 'queues' => [], 'events' => []]
            : unserialize($stored, ['allowed_classes' => false]);
        return true;
    }

    /** Writes the row if the mutex is still ours, and releases it. */
    public function close(): bool
    {
        $this->db->begin_transaction();
        $renewed = $this->value(15);
        $ours = $this->read($this->mutex, ' FOR UPDATE') === $this->held && $this->swap($this->held, $renewed);
        if ($ours) {
            $this->write(
                "INSERT INTO wp_options (option_name, option_value, autoload) VALUES (?, ?, 'no')"
                . " ON DUPLICATE KEY UPDATE option_value = VALUES(option_value), autoload = 'no'",
                [self::NAME, serialize($this->state)]
            );
            $this->db->commit();
            $this->held = $renewed;
        } else {
            $this->db->rollback();
        }
        $this->write('DELETE FROM wp_options WHERE option_name = ? AND option_value = ?', [$this->mutex, $this->held]);
        return $ours;
    }

    private function take(float $ttl): bool
    {
        $this->held = $this->value($ttl);
        try {
            $insert = "INSERT IGNORE INTO wp_options (option_name, option_value, autoload) VALUES (?, ?, 'no')";
            if ($this->write($insert, [$this->mutex, $this->held])) {
                return true;
            }
            $seen = $this->read($this->mutex);
            $expired = $seen !== null && (json_decode($seen, true)['expires_at'] ?? 0) <= microtime(true);
            return $expired && $this->swap($seen, $this->held);
        } catch (mysqli_sql_exception) {
            return false; // a deadlock is one more lost race
        }
    }

    private function value(float $ttl): string
    {
        return json_encode(['token' => $this->token, 'expires_at' => microtime(true) + $ttl], JSON_THROW_ON_ERROR);
    }

    private function swap(string $from, string $to): bool
    {
        return $this->write(
            "UPDATE wp_options SET option_value = ?, autoload = 'no' WHERE option_name = ? AND option_value = ?",
            [$to, $this->mutex, $from]
        );
    }

    private function read(string $name, string $locking = ''): ?string
    {
        $query = $this->db->prepare('SELECT option_value FROM wp_options WHERE option_name = ? LIMIT 1' . $locking);
        $query->execute([$name]);
        return $query->get_result()->fetch_row()[0] ?? null;
    }

    /** @param list<string> $values */
    private function write(string $sql, array $values): bool
    {
        $query = $this->db->prepare($sql);
        $query->execute($values);
        return $query->affected_rows === 1;
    }
}

/**
 * Applies one command to the state, and returns the messages that it claimed.
 *
 * @param array<string, array<string, mixed>> $state
 * @param array<string, string> $command
 * @return list<array<string, mixed>>
 */
function apply(array &$state, array $command): array
{
    ['op' => $op, 'run' => $run, 'session' => $session, 'text' => $text] = $command;
    $owner = hash('sha256', $command['owner']);
    $now = gmdate('c');
    if ($op === 'claim') {
        $mine = array_filter($state['queues'][$session] ?? [], fn (array $item): bool => $item['_owner'] === $owner);
        unset($state['queues'][$session]);
        return array_values($mine);
    }
    if ($op === 'enqueue') {
        $state['queues'][$session][] = [
            'queued_message_id' => 'queued_' . bin2hex(random_bytes(16)), 'session_id' => $session, 'run_id' => $run,
            'agent' => '', 'message' => $text, 'attachments' => [], 'client_context' => [], 'created_at' => $now,
            '_owner' => $owner,
        ];
        return [];
    }
    $state['runs'][$run] ??= [
        'run_id' => $run, 'session_id' => $session, 'status' => '', 'started_at' => $now, 'updated_at' => '',
        'metadata' => [], '_owner' => $owner, '_claim_token' => $text,
    ];
    [$status, $type] = match ($op) {
        'start' => ['running', 'run_started'],
        'cancel' => ['cancelling', 'cancel_requested'],
        'finish' => [$text, 'run_finished'],
    };
    $state['runs'][$run] = array_replace($state['runs'][$run], ['status' => $status, 'updated_at' => $now]);
    $state['events'][$run][] = [
        'id' => (string) count($state['events'][$run] ?? []), 'type' => $type, 'created_at' => $now,
        'metadata' => ['status' => $status],
    ];
    return [];
}

mysqli_report(MYSQLI_REPORT_ERROR | MYSQLI_REPORT_STRICT);
$db = new mysqli(...json_decode(fgets(STDIN), true, flags: JSON_THROW_ON_ERROR));
try {
    $db->set_charset($argv[1]);
} catch (mysqli_sql_exception) {
    // WordPress too goes on with the server's default.
}
$row = new SharedRow($db);
$open = false;

// "hold" takes the mutex and reads the row, and leaves the rest to the next command.
while (($line = fgets(STDIN)) !== false) {
    $command = json_decode($line, true, flags: JSON_THROW_ON_ERROR);
    $answer = ['outcome' => 'timeout'];
    $open = $open || $row->open($command['ttl'] ?? 15);
    if ($open && $command['op'] === 'hold') {
        $answer = ['outcome' => 'ok'];
    } elseif ($open) {
        $claimed = apply($row->state, $command);
        $answer = $row->close() ? ['outcome' => 'ok', 'claimed' => $claimed] : ['outcome' => 'lost'];
        $open = false;
    }
    echo json_encode($answer, JSON_THROW_ON_ERROR), "\n";
}
