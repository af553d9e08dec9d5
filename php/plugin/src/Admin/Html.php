<?php

declare(strict_types=1);

namespace Runctl\WordPress\Admin;

/** The page's pieces of markup. Every argument is text. */
final class Html
{
    /** Not esc_html(), which would leave a user's `&amp;` to be read as `&`. */
    public static function text(string|int $text): string
    {
        return htmlspecialchars((string) $text, ENT_QUOTES | ENT_SUBSTITUTE, 'UTF-8');
    }

    /** All of a value, with any character that is invisible or reorders its neighbours written as an escape. */
    public static function json(array $value): string
    {
        $flags = JSON_PRETTY_PRINT | JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_SLASHES | JSON_PRESERVE_ZERO_FRACTION;
        $escape = static fn (array $match): string => trim(json_encode($match[0]), '"');
        $json = json_encode((object) $value, $flags);
        return self::text(preg_replace_callback('/(?![ \n])[\p{C}\p{Z}]/u', $escape, $json));
    }

    /** @param array<string, string|null> $query */
    public static function url(array $query = [], ?int $site = null): string
    {
        return self::text(Page::url($query, $site));
    }

    /** @param string $type `success`, `warning` or `error`. */
    public static function notice(string $type, string ...$paragraphs): string
    {
        $text = implode('</p><p>', array_map(self::text(...), $paragraphs));
        return "<div class=\"notice notice-$type\"><p>$text</p></div>";
    }

    /**
     * A form that posts one of several actions, and what they act on, to the page as it is now.
     *
     * @param array<string, string> $buttons Labels, by action.
     * @param array<string, string|int|null> $target
     */
    public static function actions(array $buttons, array $target): string
    {
        $html = '<form method="post" class="runctl-actions">';
        // As JSON, a null and an id's every byte survive the form.
        foreach (['_wpnonce' => wp_create_nonce(Actions::NONCE), 'target' => json_encode($target)] as $name => $value) {
            $html .= sprintf('<input type="hidden" name="%s" value="%s">', $name, self::text($value));
        }
        foreach ($buttons as $action => $label) {
            $button = '<button class="button button-small" name="runctl_action" value="%s">%s</button> ';
            $html .= sprintf($button, $action, self::text($label));
        }
        return "$html</form>";
    }

    /** A time as its distance from now. */
    public static function span(\DateTimeImmutable $time): string
    {
        $exact = self::text(wp_date('Y-m-d H:i:s T', $time->getTimestamp()));
        return "<span title=\"$exact\">" . self::text(human_time_diff($time->getTimestamp())) . '</span>';
    }
}
