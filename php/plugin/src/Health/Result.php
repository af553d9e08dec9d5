<?php

declare(strict_types=1);

namespace Runctl\WordPress\Health;

/** The result of a Site Health test. */
final class Result
{
    /**
     * @param string $status `good`, `recommended` or `critical`.
     * @param string $detail Text.
     * @param string $actions HTML.
     */
    public function __construct(
        private readonly string $status,
        private readonly string $label,
        private readonly string $detail,
        private readonly string $actions = '',
    ) {
    }

    public function toArray(string $test): array
    {
        return [
            'test' => $test,
            'status' => $this->status,
            'label' => $this->label,
            'description' => '<p>' . esc_html($this->detail) . '</p>',
            'badge' => ['label' => __('Chat', 'runctl'), 'color' => 'blue'],
            'actions' => $this->actions,
        ];
    }
}
