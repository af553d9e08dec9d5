<?php

/** The page's only call to PHP: it finds the visitor's session, and hands the browser a token for it. */

declare(strict_types=1);

require __DIR__ . '/../../../php/client/autoload.php';

// A cookie stands in for a login.
$cookie = $_COOKIE['visitor'] ?? null;
if (!is_string($cookie)) {
    $cookie = bin2hex(random_bytes(16));
    setcookie('visitor', $cookie, ['httponly' => true, 'samesite' => 'Strict']);
}
$visitor = hash('sha256', $cookie);

$chat = (new Runctl\Client(getenv('RUNCTL_URL'), getenv('RUNCTL_API_KEY')))->forOwner('visitor', $visitor);
$sessionId = $chat->createSession("chat_$visitor");

// A browser cannot start runs, and queues its messages behind the latest. The greeting is the first.
if ($chat->getSession($sessionId)->latestRunId === null) {
    $run = $chat->startRun($sessionId);
    $chat->emit($run, 'delta', 'Hello. I am no model: I only repeat you, slowly. Try to interrupt me.');
    $chat->finish($run);
}

header('Content-Type: application/json');
header('Cache-Control: no-store');
echo json_encode([
    'url' => getenv('RUNCTL_URL'),
    'session_id' => $sessionId,
    'token' => $chat->browserToken($sessionId)->token,
]);
