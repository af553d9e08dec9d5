<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

use Runctl\Session;

/** Sessions, with why each waits and what can be done about it. */
// phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are WordPress's
final class SessionTable extends Table
{
    public function get_columns(): array
    {
        return [
            'session' => __('Session', 'runctl'),
            'owner' => __('Owner', 'runctl'),
            'why' => __('Why', 'runctl'),
            'buttons' => __('Actions', 'runctl'),
        ];
    }

    protected function column_default(mixed $item, mixed $column): string
    {
        return match ($column) {
            'session' => '<strong>' . Html::text($item->sessionId) . '</strong>' . self::scope($item),
            'owner' => self::owner($item),
            'why' => self::why($item),
            'buttons' => self::buttons($item),
        };
    }

    private static function scope(Session $session): string
    {
        $html = '';
        if (is_multisite() && Access::coversAll()) {
            $name = Html::text(get_site($session->site)->blogname ?: $session->site);
            $html .= '<br><a href="' . Html::url(site: $session->site) . "\">$name</a>";
        }
        if ($session->workspace !== null) {
            $html .= '<br>' . Html::text($session->workspace ?: __('A workspace whose name is not known', 'runctl'));
        }
        return $html;
    }

    private static function owner(Session $session): string
    {
        if ($session->ownerType === null) {
            return esc_html__('None, or not known', 'runctl');
        }
        $user = $session->ownerType === 'user' && ctype_digit($session->ownerKey)
            ? get_userdata((int) $session->ownerKey)
            : false;
        $name = Html::text("$session->ownerType:$session->ownerKey");
        return $user === false ? $name : Html::text($user->user_login) . "<br>$name";
    }

    private static function why(Session $session): string
    {
        $label = SessionList::awaitsOperator($session)
            ? __('Waiting for your approval', 'runctl')
            : Causes::label($session->cause);
        $facts = implode(' · ', [Html::span($session->since), ...self::counts($session)]);
        return '<div><strong>' . Html::text($label) . "</strong> · $facts</div>" . self::detail($session);
    }

    private static function detail(Session $session): string
    {
        if (SessionList::awaitsOperator($session)) {
            return '<pre class="runctl-request" dir="ltr">' . Html::json($session->pause->request) . '</pre>';
        }
        $advice = Causes::advice($session->cause);
        return Html::text($session->detail) . ($advice === '' ? '' : '<br><em>' . Html::text($advice) . '</em>');
    }

    /** @return list<string> */
    private static function counts(Session $session): array
    {
        $counts = array_filter([
            /* translators: %d: a number of messages. */
            _n('%d waiting', '%d waiting', $session->queued, 'runctl') => $session->queued,
            /* translators: %d: a number of messages. */
            _n('%d failed', '%d failed', $session->failed, 'runctl') => $session->failed,
        ]);
        return array_map(Html::text(...), array_map(sprintf(...), array_keys($counts), $counts));
    }

    private static function buttons(Session $session): string
    {
        if ($session->workspace === '') {
            return esc_html__('Use the runctl command, with --workspace.', 'runctl');
        }
        $isActive = in_array($session->causeRunId, $session->activeRunIds, true);
        $hasMessages = $session->queued + $session->inFlight + $session->failed > 0;
        $buttons = array_filter([
            'approve' => SessionList::awaitsOperator($session) ? __('Approve', 'runctl') : null,
            'refuse' => SessionList::awaitsOperator($session) ? __('Refuse', 'runctl') : null,
            // Cancelling the job that failed stops its retry.
            'cancel' => $isActive || $session->cause === 'delayed' ? __('Cancel', 'runctl') : null,
            'end' => $isActive && $session->cause !== 'paused' ? __('End now', 'runctl') : null,
            'retry' => $session->failed > 0 ? __('Retry', 'runctl') : null,
            'discard' => $session->failed > 0 ? __('Discard', 'runctl') : null,
            'messages' => $hasMessages ? __('Show messages', 'runctl') : null,
        ]);
        return Html::actions($buttons, [
            'site' => $session->site,
            'workspace' => $session->workspace,
            'owner_type' => $session->ownerType,
            'owner_key' => $session->ownerKey,
            'session' => $session->sessionId,
            'run' => $session->causeRunId,
            'pause' => $session->pause?->id,
        ]);
    }
}
