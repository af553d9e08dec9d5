<?php

/** Stands in for the two functions of agents-api that the plugin calls. Only administrators may chat with `admin`. */

declare(strict_types=1);

namespace AgentsAPI\AI\Channels;

function agents_chat_permission(array $input): bool
{
    return $input['agent'] !== 'admin' || current_user_can('manage_options');
}

function agents_chat_strip_runtime_tool_declaration_fields(array $context): array
{
    return array_diff_key($context, ['runtime_tools' => 0]);
}
