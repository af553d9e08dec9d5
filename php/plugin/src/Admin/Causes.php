<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

/** The page's words for the causes that the server gives. */
// phpcs:disable Generic.Files.LineLength -- translators need each sentence whole
final class Causes
{
    public static function label(string $cause): string
    {
        return match ($cause) {
            'running' => __('Running', 'runctl'),
            'silent' => __('Its worker is silent', 'runctl'),
            'model' => __('Waiting for the model', 'runctl'),
            'paused' => __('Paused', 'runctl'),
            'claimed' => __('Claimed', 'runctl'),
            'delayed' => __('Waiting to retry', 'runctl'),
            'put_off' => __('Put off', 'runctl'),
            'waking' => __('Waking a worker', 'runctl'),
            'wake_failing' => __('Wakes are failing', 'runctl'),
            'wake_limit' => __('The wake limit is full', 'runctl'),
            'no_worker' => __('No worker', 'runctl'),
            'unattended' => __('Unattended', 'runctl'),
            'failed' => __('A message has failed', 'runctl'),
            'corrupt' => __('A row is corrupt', 'runctl'),
            'idle' => __('Idle', 'runctl'),
            default => $cause,
        };
    }

    /** Empty if there is nothing to do but wait. */
    public static function advice(string $cause): string
    {
        return match ($cause) {
            'silent' => __('If the worker hangs, use End now. What it was answering is then not sent again.', 'runctl'),
            'paused' => __('Its owner\'s answer resumes it. If none will come, use Cancel.', 'runctl'),
            'failed' => __('Once the cause is fixed, use Retry.', 'runctl'),
            'corrupt' => __('Run runctl-server doctor with the server\'s settings. It names the row, and the command that quarantines it.', 'runctl'),
            'put_off' => __('It is tried again within a minute. If this lasts, run runctl-server doctor with the server\'s settings.', 'runctl'),
            'wake_failing' => __('Tools > Site Health on that site tests a wake, and says what to fix. Wakes are retried within a minute.', 'runctl'),
            'wake_limit' => __('It starts when a running job ends. End one that is stuck, or restart the server with a higher --wake-limit.', 'runctl'),
            'no_worker' => __('Start a worker or, on the rows layout, restart the server with --wake-url wordpress.', 'runctl'),
            'unattended' => __('Have its owner send a message, or start a run for it.', 'runctl'),
            default => '',
        };
    }
}
