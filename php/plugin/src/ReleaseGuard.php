<?php

declare(strict_types=1);

namespace Runctl\WordPress;

/**
 * Stops PHP from releasing its successor's lease.
 *
 * Data Machine reads a lease, compares the token, and deletes the row by name. If the lease has expired and is taken
 * in between, that deletes the new holder's. So a delete that directly follows a read must find the value read.
 * Any other delete, such as an administrator's, is left as it is.
 */
final class ReleaseGuard
{
    private string $name = '';
    private string $value = '';
    private int $queriesAtRead = 0;

    public function register(): void
    {
        add_action('delete_option', [$this, 'beforeDelete'], PHP_INT_MIN);
    }

    /** Notes a lease row that has just been read. */
    public function saw(string $name, string $value): void
    {
        $this->name = $name;
        $this->value = $value;
        $this->queriesAtRead = $GLOBALS['wpdb']->num_queries;
    }

    /** Runs on `delete_option`, which WordPress fires between its one SELECT and its DELETE. */
    public function beforeDelete(mixed $name): void
    {
        global $wpdb;

        if ($name !== $this->name || $wpdb->num_queries !== $this->queriesAtRead + 1) {
            return;
        }
        $delete = $wpdb->prepare("DELETE FROM `$wpdb->options` WHERE `option_name` = %s", $name);
        $condition = $wpdb->remove_placeholder_escape($wpdb->prepare(' AND `option_value` = %s', $this->value));
        $narrow = static function (string $query) use ($delete, $condition, &$narrow): string {
            if ($query !== $delete) {
                return $query;
            }
            remove_filter('query', $narrow);
            return $query . $condition;
        };
        add_filter('query', $narrow);
    }
}
