<?php

declare(strict_types=1);

namespace Runctl;

/**
 * Part of a list.
 *
 * @template T
 */
final class Page
{
    /**
     * @param list<T> $items
     * @param string $cursor Fetches what follows.
     */
    private function __construct(
        public readonly array $items,
        public readonly string $cursor,
        public readonly bool $hasMore,
    ) {
    }

    /**
     * @internal
     * @template U
     * @param callable(array<string, mixed>): U $parse
     * @return self<U>
     */
    public static function fromArray(array $data, string $member, callable $parse): self
    {
        $hasMore = $data['has_more'] ?? $data['cursor'] !== '';
        return new self(array_map($parse, $data[$member]), $data['cursor'], $hasMore);
    }

    /**
     * @internal
     * @template U
     * @param callable(?string): self<U> $fetch Gets the page at a cursor.
     * @return \Generator<int, U>
     */
    public static function walk(callable $fetch): \Generator
    {
        $page = null;
        do {
            $page = $fetch($page?->cursor);
            // Not `yield from`, whose keys would start again on every page.
            foreach ($page->items as $item) {
                yield $item;
            }
        } while ($page->hasMore);
    }
}
