<?php

declare(strict_types=1);

namespace Runctl\Steps;

use Runctl\InvalidRequestException;
use Runctl\Utf8;

/**
 * Gives each step of a pass its name in the journal, such as `order`, `order#2`, `approval:order` or `answer/call`.
 *
 * The marks are escaped in a handler's own names, so that two steps never share one.
 *
 * @internal
 */
final class StepNames
{
    /** The server's limit on an id. */
    private const MAX_BYTES = 255;
    private const MAX_PART_BYTES = 64;
    /** The marks, and what the server would refuse or trim. */
    private const ESCAPED = '~[%/#:\p{C}]|^\p{Z}|\p{Z}$~uD';

    /** @var array<string, int> */
    private array $uses = [];

    public static function isInside(string $name, string $outer): bool
    {
        return str_starts_with($name, "$outer/");
    }

    /** @param string|null $outer The full name of the step that this one is in. */
    public function next(?string $outer, string $name, bool $isApproval = false): string
    {
        if ($name === '' || !Utf8::isValid($name)) {
            throw InvalidRequestException::because("A step's name must be UTF-8 text that is not empty.");
        }
        $part = preg_replace_callback(self::ESCAPED, static fn (array $mark): string => rawurlencode($mark[0]), $name);
        if (strlen($part) > self::MAX_PART_BYTES) {
            $part = Utf8::fit($part, self::MAX_PART_BYTES - 18) . '%%' . substr(hash('sha256', $part), 0, 16);
        }
        $full = ($outer === null ? '' : "$outer/") . ($isApproval ? 'approval:' : '') . $part;
        $this->uses[$full] = ($this->uses[$full] ?? 0) + 1;
        $full .= $this->uses[$full] === 1 ? '' : "#{$this->uses[$full]}";
        if (strlen($full) > self::MAX_BYTES) {
            throw InvalidRequestException::because("Steps are nested too deeply for a name of 255 bytes: $full");
        }
        return $full;
    }
}
