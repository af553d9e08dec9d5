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
            'since' => __('For', 'runctl'),
            'waiting' => __('Waiting', 'runctl'),
            'failed' => __('Failed', 'runctl'),
            'buttons' => __('Actions', 'runctl'),
        ];
    }

    protected function column_default(mixed $item, mixed $column): string
    {
        return match ($column) {
            'session' => '<strong>' . Html::text($item->sessionId) . '</strong>' . self::place($item),
            'owner' => self::owner($item),
            'why' => self::why($item),
            'since' => Html::span($item->since),
            'waiting' => Html::text($item->queued),
            'failed' => Html::text($item->failed),
            'buttons' => self::buttons($item),
        };
    }

    private static function place(Session $session): string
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
        $advice = Causes::advice($session->cause);
        return '<strong>' . Html::text(Causes::label($session->cause)) . '</strong><br>' . Html::text($session->detail)
            . ($advice === '' ? '' : '<br><em>' . Html::text($advice) . '</em>');
    }

    private static function buttons(Session $session): string
    {
        if ($session->workspace === '') {
            return esc_html__('Use the runctl command, with --workspace.', 'runctl');
        }
        $isActive = in_array($session->causeRunId, $session->activeRunIds, true);
        $hasMessages = $session->queued + $session->inFlight + $session->failed > 0;
        $buttons = array_filter([
            // Cancelling the job that failed stops its retry.
            'cancel' => $isActive || $session->cause === 'delayed' ? __('Cancel', 'runctl') : null,
            'end' => $isActive && $session->cause !== 'paused' ? __('End now', 'runctl') : null,
            'retry' => $session->failed > 0 ? __('Retry', 'runctl') : null,
            'messages' => $hasMessages ? __('Show messages', 'runctl') : null,
        ]);
        return Html::actions($buttons, [
            'site' => $session->site,
            'workspace' => $session->workspace,
            'owner_type' => $session->ownerType,
            'owner_key' => $session->ownerKey,
            'session' => $session->sessionId,
            'run' => $session->causeRunId,
        ]);
    }
}
