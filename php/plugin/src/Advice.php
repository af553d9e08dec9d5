<?php

declare(strict_types=1);

namespace Runctl\WordPress;

use Runctl\RunctlException;

/** What an administrator should do about a call that failed. */
// phpcs:disable Generic.Files.LineLength -- translators need each sentence whole
final class Advice
{
    /** Where nothing better is known, this is the failure's own message. */
    public static function for(\RuntimeException $failure): string
    {
        return match ($failure instanceof RunctlException ? $failure->errorCode : null) {
            'no_reply' => __('runctl is not answering. Start the server, and check that RUNCTL_URL in wp-config.php is its address.', 'runctl'),
            'unexpected_reply' => __('Something other than runctl answered. Check RUNCTL_URL in wp-config.php, and any proxy in front of the server.', 'runctl'),
            'unauthenticated' => __('runctl refuses this site\'s key. Set RUNCTL_API_KEY in wp-config.php to one of the server\'s API keys.', 'runctl'),
            'invalid_site' => __('runctl does not know this site. Check that RUNCTL_URL is the server that was started with this site\'s wp-config.php.', 'runctl'),
            'outcome_unknown' => __('runctl did not say whether that took effect. Reload the page to see, and check that the server is running at RUNCTL_URL.', 'runctl'),
            default => $failure->getMessage(),
        };
    }
}
