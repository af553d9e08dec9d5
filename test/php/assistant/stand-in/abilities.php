<?php

/** Stands in for as much of WordPress's abilities as the assistant uses. */

declare(strict_types=1);

// phpcs:disable PSR1.Classes, PSR1.Methods, Squiz.Classes.ValidClassName -- the names are WordPress's

final class WP_Ability
{
    /** @var array<string, self>|null */
    public static ?array $registered = null;

    public function __construct(private readonly string $name, private readonly array $args)
    {
    }

    public function get_name(): string
    {
        return $this->name;
    }

    public function get_label(): string
    {
        return $this->args['label'];
    }

    public function get_input_schema(): array
    {
        return $this->args['input_schema'] ?? [];
    }

    public function get_meta_item(string $key): mixed
    {
        return $this->args['meta'][$key] ?? null;
    }

    public function normalize_input(mixed $input): mixed
    {
        return $input;
    }

    public function validate_input(mixed $input): bool|WP_Error
    {
        if ($this->get_input_schema() === []) {
            return $input === null ?: new WP_Error('ability_missing_input_schema', 'It takes no input.');
        }
        return rest_validate_value_from_schema($input, $this->get_input_schema(), 'input');
    }

    public function check_permissions(mixed $input): bool|WP_Error
    {
        return $this->args['permission_callback']($input);
    }

    public function execute(mixed $input): mixed
    {
        if ($this->validate_input($input) !== true || $this->check_permissions($input) !== true) {
            return new WP_Error('ability_invalid_permissions', 'Not this input, or not this user.');
        }
        try {
            return $this->args['execute_callback']($input);
        } catch (Throwable $e) {
            return new WP_Error('ability_callback_exception', $e->getMessage());
        }
    }
}

function wp_register_ability(string $name, array $args): void
{
    WP_Ability::$registered[$name] = new WP_Ability($name, $args);
}

function wp_get_ability(string $name): ?WP_Ability
{
    if (WP_Ability::$registered === null) {
        WP_Ability::$registered = [];
        do_action('wp_abilities_api_init');
    }
    return WP_Ability::$registered[$name] ?? null;
}

function wp_has_ability(string $name): bool
{
    return wp_get_ability($name) !== null;
}
