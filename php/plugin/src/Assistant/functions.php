<?php

declare(strict_types=1);

use Runctl\Approver;
use Runctl\WordPress\Assistant\ApprovalEmail;
use Runctl\WordPress\Assistant\Assistant;
use Runctl\WordPress\Assistant\History;
use Runctl\WordPress\Assistant\Tools;
use Runctl\WordPress\Health\AssistantCheck;

/**
 * Sets the site's handler to an assistant on WordPress's AI Client. Call it on `runctl_init`.
 *
 * @param list<string> $abilities The names of the abilities that the model may call.
 * @param array<string, Approver|null> $approvals Who approves an ability, in place of the default. Null is nobody.
 * @param bool $visitors Whether logged-out visitors may chat.
 * @param (callable(WP_AI_Client_Prompt_Builder, Runctl\Message): mixed)|null $prompt Adjusts each call's builder.
 * @param int|null $ownerBudget With $siteBudget, tokens in a UTC day. Null is no limit.
 * @param int $maxMessageLength With $maxHistoryLength, in characters.
 */
function runctl_assistant(
    string $instructions = '',
    array $abilities = [],
    array $approvals = [],
    bool $visitors = false,
    ?callable $prompt = null,
    ?int $ownerBudget = 200_000,
    ?int $siteBudget = 5_000_000,
    int $maxMessageLength = 8_000,
    int $maxHistoryLength = 50_000,
    int $maxOutputTokens = 4_096,
): void {
    $assistant = new Assistant(
        instructions: $instructions,
        tools: new Tools(array_values($abilities), $approvals),
        history: new History($maxHistoryLength),
        prompt: $prompt === null ? null : $prompt(...),
        budget: array_filter(['owner' => $ownerBudget, 'site' => $siteBudget], is_int(...)),
        maxMessageLength: $maxMessageLength,
        maxOutputTokens: $maxOutputTokens,
    );
    runctl_on_message($assistant);
    (new AssistantCheck($assistant))->register();
    add_action('runctl_approval_requested', [ApprovalEmail::class, 'send']);
    add_filter('runctl_chat_attributes', static fn (array $html): array => $html + ['max-length' => $maxMessageLength]);
    // Early, so that the site's own filters have the last word.
    add_filter('runctl_allow_resume', '__return_true', 0);
    add_filter('runctl_allow_visitors', static fn (): bool => $visitors, 0);
}
