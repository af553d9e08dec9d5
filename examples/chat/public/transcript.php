<?php

/** The visitor's earlier turns. runctl's stream begins with the latest. */

declare(strict_types=1);

require __DIR__ . '/../Transcript.php';
require __DIR__ . '/../visitor.php';

header('Content-Type: application/json');
header('Cache-Control: no-store');
echo json_encode((new Demo\Transcript(Demo\visitor()))->turns());
