<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

/** The tokens of the model calls that runctl has made for the current site, by day. */
// phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are WordPress's
final class UsageTable extends Table
{
    public function get_columns(): array
    {
        return [
            'day' => __('Day (UTC)', 'runctl'),
            'calls' => __('Model calls', 'runctl'),
            'input' => __('Input tokens', 'runctl'),
            'output' => __('Output tokens', 'runctl'),
        ];
    }

    public function no_items(): void
    {
        esc_html_e('runctl has made no model call for this site lately.', 'runctl');
    }

    protected function column_default(mixed $item, mixed $column): string
    {
        return match ($column) {
            'day' => '<strong>' . Html::text($item->day) . '</strong>',
            'calls' => esc_html(number_format_i18n($item->calls)),
            'input' => esc_html(number_format_i18n($item->inputTokens)),
            'output' => esc_html(number_format_i18n($item->outputTokens)),
        };
    }
}
