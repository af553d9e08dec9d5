<?php

declare(strict_types=1);

namespace Runctl\WordPress\Page;

/** The words of <runctl-chat>, for WordPress to translate. */
final class Words
{
    /** @return array<string, string> */
    public static function translated(): array
    {
        return [
            'conversation' => __('Conversation', 'runctl'),
            'message' => __('Message', 'runctl'),
            'placeholder' => __('Write a message', 'runctl'),
            'send' => __('Send', 'runctl'),
            'stop' => __('Stop', 'runctl'),
            'newChat' => __('New chat', 'runctl'),
            'earlier' => __('Show earlier messages', 'runctl'),
            'empty' => __('How can I help?', 'runctl'),
            'you' => __('You', 'runctl'),
            'assistant' => __('Assistant', 'runctl'),
            /* translators: keep {name} as written. */
            'tool' => __('Tool: {name}', 'runctl'),
            /* translators: keep {name} as written. */
            'approval' => __('Allow {name}?', 'runctl'),
            'approvalUnnamed' => __('Allow this?', 'runctl'),
            'approve' => __('Approve', 'runctl'),
            'refuse' => __('Refuse', 'runctl'),
            'retry' => __('Retry', 'runctl'),
            'withdraw' => __('Withdraw', 'runctl'),
            'connecting' => __('Connecting…', 'runctl'),
            'reconnecting' => __('Chat is unavailable just now. Trying again…', 'runctl'),
            'sending' => __('Sending…', 'runctl'),
            'queued' => __('Queued', 'runctl'),
            'waiting' => __('Waiting for the assistant…', 'runctl'),
            'answering' => __('Answering…', 'runctl'),
            'waitingForYou' => __('Waiting for your answer', 'runctl'),
            'waitingForStaff' => __('Waiting for our staff to approve this.', 'runctl'),
            'stopping' => __('Stopping…', 'runctl'),
            'stopped' => __('Stopped.', 'runctl'),
            'retrying' => __('Something went wrong. Trying again…', 'runctl'),
            'failed' => __('This message could not be answered.', 'runctl'),
            'failedForStaff' => __('This message could not be answered. Please ask our staff for help.', 'runctl'),
            'budget' => __('The chat has reached its limit for today. Please try again tomorrow.', 'runctl'),
            'truncated' => __('The rest of this reply is too long to show.', 'runctl'),
            'unavailable' => __('Chat is unavailable just now. Please try again later.', 'runctl'),
            'forbidden' => __('Please log in to chat.', 'runctl'),
            'tooMany' => __('There are too many messages just now. Please try again later.', 'runctl'),
            /* translators: keep {max} and {length} as written. */
            'tooLong' => __('A message may have {max} characters, and this one has {length}.', 'runctl'),
            'tooLarge' => __('This message is too long.', 'runctl'),
            'notSent' => __('Your message is back in the box.', 'runctl'),
            'lateAnswer' => __('That request is no longer waiting for an answer.', 'runctl'),
            'lateWithdraw' => __('Too late: that message is no longer waiting.', 'runctl'),
            'lateRetry' => __('That message can no longer be retried.', 'runctl'),
        ];
    }
}
