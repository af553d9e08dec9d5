<?php

/** Stands in for a copy of web/ on the site. The page then loads, and says that it is trying, while runctl is down. */

declare(strict_types=1);

$path = $_SERVER['PATH_INFO'] ?? '';
$file = __DIR__ . "/../../../web$path";
if (preg_match('~^(/[a-z-]+)+\.js$~D', $path) !== 1 || !is_file($file)) {
    http_response_code(404);
    exit;
}

header('Content-Type: text/javascript; charset=utf-8');
readfile($file);
