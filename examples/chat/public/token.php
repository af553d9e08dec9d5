<?php

/** The element's token route. A secret in a cookie stands in for a login, and names the visitor's one session. */

declare(strict_types=1);

use Runctl\Client;
use Runctl\ForbiddenException;
use Runctl\RunctlException;

require __DIR__ . '/../../../php/client/autoload.php';

header('Cache-Control: no-store');
$request = json_decode(file_get_contents('php://input'), true);
$create = ($request['create'] ?? null) === true;

$secret = is_string($_COOKIE['visitor'] ?? null) ? $_COOKIE['visitor'] : null;
if ($secret !== null && ($request['forget'] ?? null) === hash('sha256', $secret)) {
    $secret = null;
    setcookie('visitor', '');
}
if ($secret === null && $create) {
    $secret = bin2hex(random_bytes(16));
    setcookie('visitor', $secret, ['httponly' => true, 'samesite' => 'Lax']);
}
if ($secret === null) {
    http_response_code(204);
    exit;
}

$sessionId = hash('sha256', $secret);
$chat = (new Client(getenv('RUNCTL_URL'), getenv('RUNCTL_API_KEY')))->forOwner('visitor', $sessionId);
try {
    if ($create) {
        $chat->createSession($sessionId, temporary: true);
    }
    $token = $chat->browserToken($sessionId, allow: ['resume']);
} catch (ForbiddenException) {
    http_response_code(204); // The session has been swept.
    exit;
} catch (RunctlException $e) {
    error_log($e->getMessage());
    http_response_code(503); // The element tries again.
    exit;
}

header('Content-Type: application/json');
echo json_encode(['url' => getenv('RUNCTL_URL'), 'session_id' => $sessionId, 'token' => $token->token]);
