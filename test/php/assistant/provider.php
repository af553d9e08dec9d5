<?php

/** A must-use plugin that connects the model at TEST_MODEL_URL: through OpenAI's plugin, or else the stand-in. */

declare(strict_types=1);

add_filter('http_allowed_safe_ports', static fn (): array => [parse_url(TEST_MODEL_URL, PHP_URL_PORT)]);
add_filter(
    'pre_option_connectors_ai_openai_api_key',
    static fn (): string => file_exists(ABSPATH . 'flags/no-key') ? '' : 'sk-test',
);

if (function_exists('wp_ai_client_prompt')) {
    spl_autoload_register(static function (string $class): void {
        $prefix = 'WordPress\\OpenAiAiProvider\\';
        if (str_starts_with($class, $prefix)) {
            require WP_CONTENT_DIR . '/openai/' . strtr(substr($class, strlen($prefix)), '\\', '/') . '.php';
        }
    });
    add_action('init', static function (): void {
        $provider = WordPress\OpenAiAiProvider\Provider\OpenAiProvider::class;
        WordPress\AiClient\AiClient::defaultRegistry()->registerProvider($provider);
    }, 5);
} elseif (!file_exists(ABSPATH . 'flags/no-stand-in')) {
    foreach (['abilities', 'values', 'client'] as $file) {
        require __DIR__ . "/stand-in/$file.php";
    }
}
