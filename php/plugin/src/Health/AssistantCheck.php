<?php

declare(strict_types=1);

namespace Runctl\WordPress\Health;

use Runctl\RunctlException;
use Runctl\ServerStatus;
use Runctl\WordPress\Advice;
use Runctl\WordPress\Assistant\Assistant;
use WordPress\AiClient\AiClient;

/** Tells Tools > Site Health what the assistant lacks. It calls no model. */
final class AssistantCheck
{
    private const TEST = 'runctl-assistant';

    public function __construct(private readonly Assistant $assistant)
    {
    }

    public function register(): void
    {
        add_filter('site_status_tests', function (array $tests): array {
            $tests['direct'][self::TEST] = ['label' => 'runctl', 'test' => fn () => $this->run()->toArray(self::TEST)];
            return $tests;
        });
    }

    private function run(): Result
    {
        $problem = $this->assistant->problem() ?? self::providerProblem() ?? self::serverProblem();
        if ($problem !== null) {
            return new Result('critical', __('The assistant cannot answer', 'runctl'), $problem);
        }
        $detail = __('It has its abilities, and a provider that runctl may call.', 'runctl');
        return new Result('good', __('The assistant is ready', 'runctl'), $detail);
    }

    private static function providerProblem(): ?string
    {
        return wp_ai_client_prompt()->is_supported_for_text_generation() ? null : Assistant::noProvider();
    }

    private static function serverProblem(): ?string
    {
        try {
            $status = runctl(timeout: 5, retryFor: 0)->status();
        } catch (RunctlException $e) {
            return Advice::for($e);
        }
        if ($status->layout !== 'rows' || $status->sessions !== 'builtin') {
            return __('Start the runctl server with --layout rows --sessions builtin.', 'runctl');
        }
        return self::originProblem($status);
    }

    private static function originProblem(ServerStatus $status): ?string
    {
        $origin = current(array_diff(self::providerOrigins(), $status->modelOrigins));
        /* translators: %s: an origin, such as http://127.0.0.1:11434. */
        $format = __('runctl may not call a connected provider. Start it with --model-origin %s.', 'runctl');
        return $origin === false ? null : sprintf($format, $origin);
    }

    /** @return list<string> Those of the connected providers that tell their address. */
    private static function providerOrigins(): array
    {
        $registry = AiClient::defaultRegistry();
        $origins = [];
        foreach ($registry->getRegisteredProviderIds() as $id) {
            $provider = $registry->getProviderClassName($id);
            if (is_callable([$provider, 'url']) && $registry->isProviderConfigured($id)) {
                $origins[] = Origin::of($provider::url());
            }
        }
        return $origins;
    }
}
