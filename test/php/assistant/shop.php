<?php

/**
 * A must-use plugin: a shop with an assistant, behind a page cache.
 *
 * A test sets a flag by making a file of that name in flags/, and reads there what the site has noted.
 */

declare(strict_types=1);

use Runctl\Approver;
use Runctl\Message;
use Runctl\Worker;

function has_flag(string $name): bool
{
    clearstatcache();
    return file_exists(ABSPATH . "flags/$name");
}

function note(string $name, mixed $value): void
{
    file_put_contents(ABSPATH . "flags/$name", json_encode($value, JSON_UNESCAPED_SLASHES) . "\n", FILE_APPEND);
}

function die_once(string $flag): void
{
    if (has_flag($flag)) {
        unlink(ABSPATH . "flags/$flag");
        posix_kill(getmypid(), 9);
    }
}

function add_ability(string $name, bool $readonly, array $schema, callable $execute, ?callable $permits = null): void
{
    wp_register_ability("shop/$name", array_filter([
        'label' => ucfirst(strtr($name, '-', ' ')),
        'description' => $name,
        'category' => 'site',
        'input_schema' => $schema,
        'execute_callback' => $execute,
        'permission_callback' => $permits ?? '__return_true',
        'meta' => ['annotations' => ['readonly' => $readonly]],
    ]));
}

/** A handler with no AI Client, which posts to the URL that its message names. */
function post_to_model(Message $message, Worker $worker): void
{
    $url = has_flag('other-url') ? TEST_MODEL_URL . '/other/chat/completions' : $message->message;
    $reply = runctl_infer('answer', static function () use ($url): array|WP_Error {
        wp_remote_post(TEST_MODEL_URL . '/sms/messages', ['body' => '{"to":"no model"}']);
        has_flag('blocked') && add_filter('block_local_requests', '__return_true');
        $response = wp_remote_post($url, ['body' => '{"messages":[],"metadata":{}}']);
        remove_filter('block_local_requests', '__return_true');
        return is_wp_error($response) ? $response : json_decode($response['body'], true);
    });
    $worker->write(' / ' . $reply['choices'][0]['message']['content']);
}

add_action('wp_abilities_api_init', static function (): void {
    $order = ['type' => 'object', 'properties' => ['order' => ['type' => 'integer']], 'required' => ['order']];
    $optional = ['type' => 'object', 'properties' => ['text' => ['type' => 'string']]];
    add_ability('find-order', true, $order, static function (array $input): array {
        note('lookups', $input['order']);
        return ['status' => 'shipped', 'margin' => 'confidential', 'user' => get_current_user_id()];
    });
    add_ability('hours', true, [], static fn (): string => 'nine to five');
    add_ability('search', true, $optional, static fn (): string => 'everything');
    add_ability('broken', true, [], static function (): never {
        throw new RuntimeException('db.internal is down');
    });
    add_ability('sales', false, [], static fn (): int => 1, static fn (): bool => current_user_can('manage_options'));
    add_ability('cancel-order', false, $order, static fn (array $input) => note('cancels', $input['order']));
    add_ability('subscribe', false, [], static fn (): string => 'subscribed');
    add_ability('refund', false, $order, static function (array $input): string {
        note('refunds', $input['order']);
        die_once('die-in-refund');
        return 'refunded';
    }, static fn (): bool => !has_flag('refunds'));
});

add_action('runctl_init', static function (): void {
    $names = ['find-order', 'hours', 'search', 'broken', 'sales', 'cancel-order', 'subscribe', 'refund'];
    $names = array_filter($names, static fn (string $name): bool => !has_flag("without-$name"));
    $approvals = [has_flag('typo') ? 'shop/refnud' : 'shop/refund' => Approver::Operator, 'shop/subscribe' => null];
    if (has_flag('staff-cancels')) {
        $approvals['shop/cancel-order'] = Approver::Operator;
    }
    runctl_assistant(
        instructions: 'You help the customers of a bicycle shop.',
        abilities: array_map(static fn (string $name): string => "shop/$name", $names),
        approvals: $approvals,
        visitors: !has_flag('no-visitors'),
        prompt: static function (WP_AI_Client_Prompt_Builder $builder): void {
            has_flag('refunds') && die_once('die-after-refund');
            $builder->using_temperature(0.25);
        },
        ownerBudget: has_flag('small-budget') ? 5 : 200_000,
        siteBudget: has_flag('small-site-budget') ? 5 : null,
        maxHistoryLength: 500,
    );
    if (has_flag('own-handler')) {
        runctl_on_message(post_to_model(...));
    }
});

add_action('runctl_approval_requested', static fn (array $request) => note('requests', $request['name']));
add_action('wp_ai_client_after_generate_result', static fn () => note('results', 1));
add_action('http_api_debug', static function (mixed ...$request): void {
    str_ends_with($request[4], '/models') && note('listings', 1);
}, 10, 5);
add_filter('pre_wp_mail', static function (mixed $ignored, array $mail): bool {
    note('mail', $mail);
    return true;
}, 10, 2);
add_filter('runctl_visitor_address', static fn (string $address) => $_SERVER['HTTP_X_REAL_IP'] ?? $address);
add_filter('runctl_allow_token', static fn (): bool => !has_flag('no-tokens'));
add_filter('show_admin_bar', '__return_false');

// The worst of page caches: everybody gets the page that the first reader got, whatever their cookies.
add_action('template_redirect', static function (): void {
    if (!is_page()) {
        return;
    }
    $file = ABSPATH . 'flags/page-' . get_queried_object_id();
    if (is_file($file)) {
        exit(file_get_contents($file));
    }
    ob_start(static fn (string $html): string => file_put_contents($file, $html) ? $html : '');
}, 20);
