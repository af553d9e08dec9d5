<?php

declare(strict_types=1);

namespace Runctl\Http;

/** Carries requests. It follows no redirect, and never resends a request that is not repeatable. */
interface Transport
{
    /** @throws TransportException If no complete reply arrived. */
    public function send(Request $request): Response;
}
