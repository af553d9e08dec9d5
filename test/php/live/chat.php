<?php

/**
 * The live site's must-use plugin: a handler that does what each message names, and a page that submits one.
 *
 * A test sets a flag by making a file of that name in flags/.
 */

declare(strict_types=1);

use Runctl\Message;
use Runctl\RunctlException;
use Runctl\Worker;

function has_flag(string $name): bool
{
    clearstatcache();
    return file_exists(ABSPATH . "flags/$name");
}

function answer(Message $message, Worker $worker): void
{
    [$command, $flag] = explode(' ', "$message->message ");
    switch ($command) {
        case 'whoami':
            $worker->write(sprintf('user %d on site %d', get_current_user_id(), get_current_blog_id()));
            break;
        case 'hold':
            $worker->write(getmypid() . ' ');
            while (!has_flag($flag)) {
                echo str_repeat(' ', 8192); // PHP notices a closed connection only when it writes.
                flush();
                usleep(20_000);
                $worker->checkpoint();
            }
            $worker->write("attempt $message->attempt");
            break;
        case 'stream':
            $worker->write(getmypid() . ' ');
            while (!has_flag($flag)) {
                usleep(100_000);
                $worker->write('word ');
            }
            $worker->write("attempt $message->attempt");
            break;
        case 'silent': // As in a call to a model that hangs.
            $handling = ABSPATH . 'flags/handling-' . getmypid();
            touch($handling);
            while (!has_flag($flag)) {
                usleep(20_000);
            }
            unlink($handling);
            $worker->write("attempt $message->attempt");
            break;
        case 'approve':
            $worker->resumed ?? $worker->pause(['name' => 'publish'], ['title' => 'Draft']);
            $worker->write(json_encode([$worker->resumed->state, $worker->resumed->answer]));
            break;
        case 'refund':
            $request = ['name' => 'shop/refund', 'input' => ['order' => 1042, 'reason' => $flag]];
            $worker->write(json_encode($worker->approve('refund', $request, Runctl\Approver::Operator)));
            break;
        case 'infer':
            $worker->infer('answer', $flag, [], ['model' => 'test', 'messages' => []]);
            break;
        case 'fatal':
            $message->attempt === 1 ? eval('function strlen() {}') : $worker->write('recovered');
            break;
        case 'pay':
            $worker->retryOnlyByOperator();
            // no break
        case 'later':
            if (!has_flag('model-ready')) {
                throw new Runctl\DoNotRetry('The model is not ready.');
            }
    }
}

add_action('runctl_init', static function (): void {
    if (!has_flag('no-handler')) {
        runctl_on_message(answer(...), has_flag('short-ttl') ? 30 : 300);
    }
});

if (has_flag('rest-login')) {
    add_filter('rest_authentication_errors', static fn () => new WP_Error('login_required', '', ['status' => 401]));
}
// As on a site with TLS, an application password, and a plugin that looks at who calls the REST API.
add_filter('rest_authentication_errors', static fn (mixed $result): mixed => is_user_logged_in() ?: $result);
add_filter('wp_is_application_passwords_available', '__return_true');
add_filter('pre_site_option_using_application_passwords', '__return_true');
add_filter('runctl_owner', static fn (?string $owner): ?string => $_GET['owner'] ?? $owner);
add_filter('runctl_allow_resume', '__return_true');

add_action('init', static function (): void {
    if (!isset($_GET['submit'])) {
        return;
    }
    try {
        $sessionId = runctl_chat()->createSession($_GET['session'] ?? null);
        runctl_chat()->submit($sessionId, wp_unslash($_GET['submit']));
    } catch (RunctlException $e) {
        $sessionId = "refused: $e->errorCode";
    }
    exit($sessionId);
});
