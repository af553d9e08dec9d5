<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

use Runctl\LeaseInfo;
use Runctl\LeaseStatus;

/** The current site's leases. */
// phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are WordPress's
final class LeaseTable extends Table
{
    public function get_columns(): array
    {
        return [
            'lease' => __('Lease', 'runctl'),
            'holder' => __('Holder', 'runctl'),
            'expires' => __('Expires in', 'runctl'),
            'fence' => __('Fence', 'runctl'),
            'buttons' => __('Actions', 'runctl'),
        ];
    }

    protected function column_default(mixed $item, mixed $column): string
    {
        return match ($column) {
            'lease' => '<strong>' . Html::text($item->name) . '</strong>',
            'holder' => Html::text($item->holder),
            'expires' => $item->status === LeaseStatus::Held
                ? Html::span($item->expiresAt)
                : esc_html__('It has expired, and anyone may take it.', 'runctl'),
            'fence' => Html::text($item->fence ?? ''),
            'buttons' => self::buttons($item),
        };
    }

    private static function buttons(LeaseInfo $lease): string
    {
        if ($lease->fence === null) {
            return esc_html__('PHP granted it, so it has no fence to release it by.', 'runctl');
        }
        $target = ['site' => get_current_blog_id(), 'lease' => $lease->name, 'fence' => $lease->fence];
        return Html::actions(['release' => __('Release', 'runctl')], $target);
    }
}
