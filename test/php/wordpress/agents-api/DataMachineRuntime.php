<?php

declare(strict_types=1);

namespace Runctl\Tests;

/**
 * Stands in for Data Machine's runtime.
 *
 * It runs an ability of its own before its loop, calls a model for a title after it, and reports no status.
 */
final class DataMachineRuntime
{
    public function __construct(
        private readonly Loop $loop,
        private readonly ?\Closure $makeTitle = null,
        private readonly bool $isLocked = false,
    ) {
    }

    public function __invoke(array $input): array|\WP_Error
    {
        if ($this->isLocked) {
            return new \WP_Error('session_lock_contention', 'Locked.', ['status' => 409]);
        }
        do_action('wp_before_execute_ability', 'datamachine/get-step-types', null);
        $result = $this->loop->run($input['message'], $input['interrupt_source'] ?? null);
        if (isset($result['error'])) {
            return new \WP_Error('wp_ai_client_request_failed', $result['error'], ['status' => 500]);
        }
        $this->makeTitle?->__invoke();
        ['reply' => $reply, 'messages' => $messages, 'status' => $status] = $result;
        return ['reply' => $reply, 'messages' => $messages, 'completed' => $status === 'completed'];
    }
}
