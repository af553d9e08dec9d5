<?php

declare(strict_types=1);

namespace Runctl\WordPress\AgentsApi;

use Runctl\Job;

use function AgentsAPI\AI\Channels\agents_chat_strip_runtime_tool_declaration_fields;

/**
 * Makes a runtime's input from a job.
 *
 * A page chooses the agent, the attachments and the context. Runtimes trust some of their fields, such as a file's
 * path or the acting user, so only the fields that are listed here keep their place.
 */
final class Input
{
    /** Only what names no local file. The AI Client reads any other "URL" as a path. */
    private const ATTACHMENT_URL = '~^(https?://[^\s/\\\\]\S*+|data:[\w.+-]+/[\w.+-]+;base64,[a-z\d+/]*+=*)$~iD';

    /** What the runtimes take as a description of the page, and never as authority. */
    private const CONTEXT_KEYS = ['active_context', 'metadata'];

    public static function of(Job $job): array
    {
        $message = $job->message;
        $input = [
            'agent' => sanitize_title($message->agent),
            'message' => $message->message,
            'session_id' => $message->sessionId,
            'run_id' => $job->run->runId,
            'attachments' => array_values(array_filter(array_map(self::attachment(...), $message->attachments))),
            'client_context' => self::context($message->clientContext),
            'token_streaming' => true,
        ];
        if ($job->ownerType !== null) {
            $input['session_owner'] = ['type' => $job->ownerType, 'key' => $job->ownerKey];
        }
        if ($job->workspace !== null) {
            $input['workspace'] = array_combine(['workspace_type', 'workspace_id'], explode(':', $job->workspace, 2));
        }
        return $input;
    }

    /** Null if it has neither a URL nor a media item that the user may read. */
    private static function attachment(mixed $given): ?array
    {
        if (!is_array($given)) {
            return null;
        }
        $text = array_map(strval(...), array_filter($given, is_scalar(...)));
        $source = array_filter([
            'url' => preg_match(self::ATTACHMENT_URL, $text['url'] ?? '') === 1 ? $text['url'] : null,
            'media_id' => self::readableMedia((int) ($text['media_id'] ?? 0)),
        ]);
        if ($source === []) {
            return null;
        }
        return $source + array_filter([
            'type' => sanitize_key($text['type'] ?? ''),
            'mime_type' => sanitize_mime_type($text['mime_type'] ?? $text['mediaType'] ?? ''), // The AI SDK's name.
            'filename' => sanitize_file_name($text['filename'] ?? ''),
        ]);
    }

    private static function readableMedia(int $id): ?int
    {
        return $id > 0 && get_post_type($id) === 'attachment' && current_user_can('read_post', $id) ? $id : null;
    }

    /** Data Machine takes a tool's context, the agent's mode and the owner from the top level, so the rest is nested. */
    private static function context(array $given): array
    {
        $given = agents_chat_strip_runtime_tool_declaration_fields($given);
        $allowed = array_flip(apply_filters('runctl_client_context_keys', self::CONTEXT_KEYS));
        return ['source' => 'rest', 'client_name' => 'runctl']
            + array_filter(['page_context' => array_diff_key($given, $allowed)])
            + array_intersect_key($given, $allowed);
    }
}
