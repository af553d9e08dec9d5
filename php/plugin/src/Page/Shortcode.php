<?php

declare(strict_types=1);

namespace Runctl\WordPress\Page;

use Runctl\WordPress\Script;

/** [runctl_chat]: puts <runctl-chat> on a page. Its HTML is the same for everybody, so a page cache may keep it. */
final class Shortcode
{
    private const TAG = 'runctl_chat';

    public function register(): void
    {
        add_shortcode(self::TAG, $this->render(...));
    }

    /** @param array<string, string>|string $given Before WordPress 6.5, '' if there are none. */
    private function render(array|string $given): string
    {
        $given = shortcode_atts(['session' => '', 'workspace' => '', 'agent' => ''], $given, self::TAG);
        ['session' => $session, 'workspace' => $workspace, 'agent' => $agent] = array_map(
            // The editor stores "&" as "&amp;".
            static fn (string $value): ?string => $value === '' ? null : wp_specialchars_decode($value, ENT_QUOTES),
            $given,
        );
        $tokenUrl = $session === null ? ChatRoute::url($workspace, $agent) : rest_url('runctl/v1/token');
        $attributes = apply_filters('runctl_chat_attributes', [
            'token-url' => wp_make_link_relative($tokenUrl),
            'nonce-url' => NonceRoute::url(),
            'session-id' => $session,
            'workspace' => $workspace,
            'agent' => $agent,
            'words' => wp_json_encode(apply_filters('runctl_chat_words', Words::translated())),
        ]);
        Script::loadChatElement();
        $fallback = esc_html__('Chat is unavailable. It needs JavaScript.', 'runctl');
        // In a div, since WordPress takes an unknown element for inline text and wraps it in a paragraph.
        return '<div class="runctl-chat"><runctl-chat' . self::html($attributes) . ">$fallback</runctl-chat></div>";
    }

    /** @param array<string, string|int|null> $attributes */
    private static function html(array $attributes): string
    {
        $html = '';
        foreach ($attributes as $name => $value) {
            // esc_attr() would leave a text's own "&amp;" to be decoded.
            $html .= $value === null ? '' : sprintf(' %s="%s"', $name, htmlspecialchars((string) $value));
        }
        return $html;
    }
}
