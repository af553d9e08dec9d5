<?php

declare(strict_types=1);

namespace Demo;

/** A file stands in for your conversation store. runctl runs one job of a session at a time, so it needs no lock. */
final class Transcript
{
    private readonly string $path;

    public function __construct(string $sessionId)
    {
        $this->path = getenv('DEMO_DATA') . '/' . hash('sha256', $sessionId) . '.json';
    }

    /** @return list<array{id: string, message: string, reply: string, complete: bool}> Oldest first. */
    public function turns(): array
    {
        return is_file($this->path) ? json_decode(file_get_contents($this->path), true) : [];
    }

    public function has(string $id): bool
    {
        return in_array($id, array_column($this->turns(), 'id'), true);
    }

    /** A message may be answered more than once, so its id replaces an earlier attempt. */
    public function save(string $id, string $message, string $reply, bool $complete): void
    {
        $turns = array_filter($this->turns(), static fn (array $turn): bool => $turn['id'] !== $id);
        file_put_contents("$this->path.new", json_encode([...$turns, compact('id', 'message', 'reply', 'complete')]));
        rename("$this->path.new", $this->path);
    }
}
