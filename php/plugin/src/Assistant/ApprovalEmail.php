<?php

declare(strict_types=1);

namespace Runctl\WordPress\Assistant;

/** Tells the administrator that a request waits for staff. It quotes nothing, since a visitor steers the input. */
final class ApprovalEmail
{
    private const TRANSIENT = 'runctl_approval_email';
    private const INTERVAL_SECONDS = 10 * MINUTE_IN_SECONDS;

    /** @param array{name: string} $request */
    public static function send(array $request): void
    {
        if (!apply_filters('runctl_approval_email', true)) {
            return;
        }
        $isDue = self::claimInterval();
        if (!$isDue) {
            return;
        }
        $site = wp_specialchars_decode(get_bloginfo('name'), ENT_QUOTES);
        wp_mail(
            get_option('admin_email'),
            /* translators: %s: the site's name. */
            sprintf(__('[%s] A chat waits for your approval', 'runctl'), $site),
            sprintf(
                /* translators: 1: an ability's name, 2: a URL. */
                __("The assistant asks to run %1\$s. Answer this request, and any others, at:\n\n%2\$s", 'runctl'),
                $request['name'],
                admin_url('tools.php?page=runctl'),
            ),
        );
    }

    /** Returns false if an email has gone out lately. The lease is for two workers that ask at the same moment. */
    private static function claimInterval(): bool
    {
        $claim = static function (): bool {
            if (get_transient(self::TRANSIENT) !== false) {
                return false;
            }
            return set_transient(self::TRANSIENT, 'sent', self::INTERVAL_SECONDS);
        };
        return runctl()->withLease('runctl-approval-email', ttlSeconds: 10, work: $claim, waitSeconds: 3);
    }
}
