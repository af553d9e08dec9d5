<?php

/** Finds the visitor's session, and hands the browser a token for it. */

declare(strict_types=1);

require __DIR__ . '/../../../php/client/autoload.php';
require __DIR__ . '/../visitor.php';

$visitor = Demo\visitor();
try {
    $chat = (new Runctl\Client(getenv('RUNCTL_URL'), getenv('RUNCTL_API_KEY')))->forOwner('visitor', $visitor);
    $sessionId = $chat->createSession($visitor);
    $token = $chat->browserToken($sessionId, allow: ['resume']);
} catch (Runctl\RunctlException $e) {
    error_log($e->getMessage());
    http_response_code(503); // runctl.js tries again.
    exit;
}

header('Content-Type: application/json');
header('Cache-Control: no-store');
echo json_encode(['url' => Demo\publicUrl(), 'session_id' => $sessionId, 'token' => $token->token]);
