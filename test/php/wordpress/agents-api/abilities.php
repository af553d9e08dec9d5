<?php

declare(strict_types=1);

/** Stands in for the Abilities API, before WordPress 6.9. It knows no ability. */
function wp_get_ability(string $name): ?object
{
    return null;
}
