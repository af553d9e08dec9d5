<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

/** Core's list table, for a list that the server pages by cursor. */
// phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are WordPress's
abstract class Table extends \WP_List_Table
{
    /** @param array<string, string|null>|null $next The query of the next page, if there is one. */
    public function __construct(array $items, private readonly ?array $next)
    {
        parent::__construct(['plural' => 'runctl']);
        $this->items = $items;
        $this->_column_headers = [$this->get_columns(), [], [], array_key_first($this->get_columns())];
    }

    public function no_items(): void
    {
        echo $this->next === null
            ? esc_html__('Nothing is here.', 'runctl')
            : esc_html__('Nothing has been found so far. There is more to look through.', 'runctl');
    }

    protected function display_tablenav(mixed $which): void
    {
        if ($which === 'bottom' && $this->next !== null) {
            $link = '<div class="tablenav bottom"><a class="button next-page" href="%s">%s</a></div>';
            printf($link, Html::url($this->next), esc_html__('Next page', 'runctl'));
        }
    }
}
