<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

use Runctl\Client;
use Runctl\DailyUsage;
use Runctl\RunctlException;
use Runctl\ServerStatus;
use Runctl\SessionState;
use Runctl\WordPress\Advice;
use Runctl\WordPress\CopyGuard;

/** Tools > runctl: what runs, waits and has failed, and why. It is links and forms, and needs no script. */
final class Page
{
    public const SLUG = 'runctl';

    private const USAGE_DAYS = 30;

    private const STYLE = '
        .runctl tbody, .runctl-messages { overflow-wrap: anywhere; }
        .runctl .column-session { width: 19%; }
        .runctl .column-owner { width: 13%; }
        .runctl .column-buttons { width: 9.5em; }
        .runctl-request { white-space: pre-wrap; margin: 4px 0; padding: 8px; background: #f0f0f1; }
        .runctl-actions .button.button-small { margin-bottom: 4px; }
        .runctl-messages dd { white-space: pre-wrap; }
        .wrap .runctl-search { margin-bottom: 8px; }
        @media (max-width: 782px) {
            .runctl #the-list tr { display: block; padding-bottom: 8px; }
            .runctl #the-list tr > * { display: block; width: auto; padding: 4px 10px; }
            .runctl #the-list td::before { position: static; width: auto; color: #646970; }
            .runctl #the-list .toggle-row, .runctl thead, .runctl tfoot { display: none; }
        }';

    /** What the user's last action came to, as HTML. */
    private string $outcome = '';

    public function register(): void
    {
        add_action('admin_menu', function (): void {
            $hook = add_management_page('runctl', 'runctl', Access::CAPABILITY, self::SLUG, $this->render(...));
            if ($hook !== false) {
                add_action("load-$hook", $this->load(...));
            }
        });
    }

    /** A client that gives up soon, since a person is waiting. */
    public static function client(): Client
    {
        return runctl(timeout: 5, retryFor: 0);
    }

    /** @param array<string, string|null> $query */
    public static function url(array $query = [], ?int $site = null): string
    {
        $query = http_build_query(['page' => self::SLUG] + $query, '', '&', PHP_QUERY_RFC3986);
        return get_admin_url($site, "tools.php?$query");
    }

    private function load(): void
    {
        wp_add_inline_style('list-tables', self::STYLE);
        $this->outcome = match ($_POST['runctl_action'] ?? null) {
            null => self::takeOutcome(),
            'messages' => Actions::perform(), // It changes nothing, and users' text must not be stored.
            default => self::redirectWith(Actions::perform()),
        };
    }

    /** Has the browser ask for the page again, so that a reload does not repeat the action. */
    private static function redirectWith(string $outcome): never
    {
        set_transient(self::outcomeName(), $outcome, MINUTE_IN_SECONDS);
        wp_safe_redirect(self::url(wp_unslash($_GET)), 303);
        exit;
    }

    private static function takeOutcome(): string
    {
        $outcome = (string) get_transient(self::outcomeName());
        delete_transient(self::outcomeName());
        return $outcome;
    }

    private static function outcomeName(): string
    {
        return 'runctl_outcome_' . get_current_user_id();
    }

    private function render(): void
    {
        echo '<div class="wrap"><h1>runctl</h1><hr class="wp-header-end">', $this->outcome;
        $search = trim(self::parameter('s'));
        $view = isset(self::views()[self::parameter('view')]) ? self::parameter('view') : 'current';
        try {
            $client = self::client();
            $status = $client->status();
            echo self::summary($status), self::navigation($search === '' ? $view : null, $search);
            self::table($client, $status, $view, $search)->display();
        } catch (RunctlException $e) {
            echo '<div class="clear"></div>', self::failure($e);
        }
        echo '</div>';
    }

    /** @return array<string, string> */
    private static function views(): array
    {
        return [
            'current' => __('Current', 'runctl'),
            'running' => __('Running', 'runctl'),
            'waiting' => __('Waiting', 'runctl'),
            'paused' => __('Paused', 'runctl'),
            'failed' => __('Failed', 'runctl'),
            'all' => __('All sessions', 'runctl'),
            'leases' => __('Leases', 'runctl'),
            'usage' => __('Tokens', 'runctl'),
        ];
    }

    private static function table(Client $client, ServerStatus $status, string $view, string $search): Table
    {
        $cursor = self::parameter('cursor');
        $query = static fn (?string $next): ?array
            => $next === null ? null : ['view' => $view, 's' => $search === '' ? null : $search, 'cursor' => $next];
        if ($view === 'leases' && $search === '') {
            $page = $client->leasePage($cursor ?: null);
            return new LeaseTable($page->items, $query($page->hasMore ? $page->cursor : null));
        }
        if ($view === 'usage' && $search === '') {
            $days = $status->jobs === null ? [] : $client->usage(self::USAGE_DAYS);
            return new UsageTable(array_filter($days, static fn (DailyUsage $day): bool => $day->calls > 0), null);
        }
        $waiting = $status->jobs === null ? SessionState::Unattended : SessionState::Ready;
        $failed = $status->jobs === null ? [] : [SessionState::Failed];
        $states = match ($search === '' ? $view : null) {
            'current' => [SessionState::Active, $waiting, SessionState::Paused, ...$failed],
            'running' => [SessionState::Active],
            'waiting' => [$waiting],
            'paused' => [SessionState::Paused],
            'failed' => $failed,
            'all' => [null],
            // Only the lists of work know a workspace's session whose row is corrupt.
            null => [SessionState::Active, $waiting, null],
        };
        $list = SessionList::fetch($client, $states, $search === '' ? null : $search, $cursor);
        return new SessionTable($list->sessions, $query($list->next));
    }

    /** The counts cover every site. */
    private static function summary(ServerStatus $status): string
    {
        if (!Access::coversAll()) {
            return '';
        }
        /* translators: 1: a version, 2: the name of a layout. */
        $format = __('The server is version %1$s, on the %2$s layout.', 'runctl');
        $text = sprintf($format, $status->version, $status->layout);
        $jobs = $status->jobs;
        if ($jobs !== null) {
            /* translators: numbers of jobs. */
            $format = __('Jobs: %1$d running, %2$d waiting, %3$d paused.', 'runctl');
            $text .= ' ' . sprintf($format, $jobs->running, $jobs->ready, $jobs->paused);
        }
        $wakes = $status->wakes;
        if ($wakes !== null) {
            /* translators: 1: a number of jobs, 2: the server's --wake-limit. */
            $text .= ' ' . sprintf(__('Woken jobs: %1$d of at most %2$d.', 'runctl'), $wakes->running, $wakes->limit);
        }
        return '<p>' . Html::text($text) . '</p>';
    }

    private static function navigation(?string $current, string $search): string
    {
        $links = [];
        foreach (self::views() as $view => $label) {
            $mark = $view === $current ? ' class="current" aria-current="page"' : '';
            $links[] = sprintf('<li><a href="%s"%s>%s</a>', Html::url(['view' => $view]), $mark, Html::text($label));
        }
        return sprintf(
            '<ul class="subsubsub">%1$s</li></ul>
            <form method="get"><p class="search-box runctl-search"><input type="hidden" name="page" value="%2$s">
            <input type="search" name="s" value="%3$s" aria-label="%4$s" placeholder="%4$s">
            <button class="button">%5$s</button></p></form>',
            implode(' |</li> ', $links),
            self::SLUG,
            Html::text($search),
            esc_attr__('Session id', 'runctl'),
            esc_html__('Find session', 'runctl'),
        );
    }

    private static function failure(RunctlException $e): string
    {
        $cause = $e->getMessage();
        return match ($e->errorCode) {
            'site_copied' => Html::notice('error', $cause) . CopyGuard::confirmButton(),
            'state_corrupt' => Html::notice('error', Causes::label('corrupt'), $cause, Causes::advice('corrupt')),
            default => Html::notice('error', Advice::for($e)),
        };
    }

    private static function parameter(string $name): string
    {
        return is_string($_GET[$name] ?? null) ? wp_unslash($_GET[$name]) : '';
    }
}
