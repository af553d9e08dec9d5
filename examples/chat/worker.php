<?php

/** The address that runctl wakes. Each request checks its signature, takes one job and answers it. */

declare(strict_types=1);

use Runctl\Client;

require __DIR__ . '/../../php/client/autoload.php';
require __DIR__ . '/answer.php';

$key = getenv('RUNCTL_API_KEY');
$wakeId = $_SERVER['HTTP_WEBHOOK_ID'] ?? '';
$signed = implode('.', [$wakeId, $_SERVER['HTTP_WEBHOOK_TIMESTAMP'] ?? '', file_get_contents('php://input')]);
$expected = 'v1,' . base64_encode(hash_hmac('sha256', $signed, $key, true));
$signatures = explode(' ', $_SERVER['HTTP_WEBHOOK_SIGNATURE'] ?? '');
if (array_filter($signatures, static fn (string $given): bool => hash_equals($expected, $given)) === []) {
    http_response_code(401);
    exit;
}

// runctl does not wait for a long reply, and the job must go on without it.
ignore_user_abort(true);
set_time_limit(0);

// An old wake is good for no job, so a replayed one takes nothing.
(new Client(getenv('RUNCTL_URL'), $key, retryFor: 60))->take(wakeId: $wakeId)?->work(Demo\answer(...));
