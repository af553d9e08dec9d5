<?php

declare(strict_types=1);

namespace Runctl\Steps;

use Runctl\Http\Json;
use Runctl\Http\RawJson;
use Runctl\InvalidRequestException;

/**
 * The arguments of Worker::infer(). They hold a provider's key and a prompt, so no dump or trace shows them.
 *
 * @internal
 */
final class ModelRequest
{
    /**
     * @param array<string, string> $headers
     * @param array<string, mixed>|string $body
     * @param array{owner?: int, site?: int}|null $budget
     */
    public function __construct(
        #[\SensitiveParameter] private readonly string $url,
        #[\SensitiveParameter] private readonly array $headers,
        #[\SensitiveParameter] private readonly array|string $body,
        private readonly bool $show,
        private readonly bool $reasoning,
        private readonly ?array $budget,
    ) {
    }

    /** @return array<string, mixed> */
    public function fields(): array
    {
        $body = $this->body;
        if (is_string($body) && !(str_starts_with(ltrim($body), '{') && is_array(Json::decode($body)))) {
            throw InvalidRequestException::because('body cannot be sent: it is not the text of a JSON object.');
        }
        return [
            'url' => $this->url,
            'headers' => (object) $this->headers,
            'body' => is_string($body) ? new RawJson($body) : (object) $body,
            'show' => $this->show,
            'reasoning' => $this->reasoning,
            'budget' => $this->budget ?: null,
        ];
    }

    public function __debugInfo(): array
    {
        return [];
    }
}
