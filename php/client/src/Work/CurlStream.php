<?php

declare(strict_types=1);

namespace Runctl\Work;

/**
 * The callbacks of Worker::streamCurl(). An exception does not stop curl, so they end the transfer and throw later.
 *
 * @internal
 */
final class CurlStream
{
    public function __construct(private readonly RunMonitor $monitor)
    {
    }

    public function install(\CurlHandle $curl, \Closure $onData, \Closure $onWait): void
    {
        curl_setopt_array($curl, [
            CURLOPT_WRITEFUNCTION => fn (\CurlHandle $curl, string $data): int
                => $this->succeeds($onData, $data) ? strlen($data) : 0,
            CURLOPT_NOPROGRESS => false,
            CURLOPT_PROGRESSFUNCTION => fn (): int => $this->succeeds($onWait) ? 0 : 1,
        ]);
    }

    private function succeeds(\Closure $callback, string ...$arguments): bool
    {
        try {
            $callback(...$arguments);
            return true;
        } catch (\Throwable $cause) {
            $this->monitor->defer($cause);
            return false;
        }
    }
}
