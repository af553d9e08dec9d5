<?php

// A callback for --sessions. It reads a table conversations (site, id, owner, workspace).
// Change the query to fit yours.

declare(strict_types=1);

function reply(int $status, array $body): never
{
    http_response_code($status);
    header('Content-Type: application/json');
    exit(json_encode($body, JSON_THROW_ON_ERROR));
}

$secret = (string) getenv('RUNCTL_CALLBACK_SECRET');
$body = (string) file_get_contents('php://input');
$signed = $secret !== ''
    && preg_match('/^t=(\d+),v1=([0-9a-f]{64})$/', $_SERVER['HTTP_RUNCTL_SIGNATURE'] ?? '', $parts)
    && abs(time() - (int) $parts[1]) <= 300
    && hash_equals(hash_hmac('sha256', "$parts[1].$body", $secret), $parts[2]);
if (!$signed) {
    reply(401, ['error' => 'bad signature']);
}

['site' => $site, 'session_id' => $id] = json_decode($body, true, flags: JSON_THROW_ON_ERROR);
$db = new PDO((string) getenv('CHAT_DSN'), (string) getenv('CHAT_USER'), (string) getenv('CHAT_PASSWORD'));
$query = $db->prepare('SELECT id, owner, workspace FROM conversations WHERE site = ? AND id = ?');
$query->execute([$site, $id]);
$row = $query->fetch(PDO::FETCH_ASSOC);

// SQL's comparison ignores case and accents.
if ($row === false || $row['id'] !== $id) {
    reply(404, ['error' => 'no such session']);
}
reply(200, ['owner' => $row['owner'], 'workspace' => $row['workspace']]);
