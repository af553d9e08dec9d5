<?php

declare(strict_types=1);

namespace Runctl\WordPress\Assistant;

use Runctl\Approver;
use Runctl\StepFailed;
use Runctl\Worker;
use WordPress\AiClient\Tools\DTO\FunctionCall;
use WordPress\AiClient\Tools\DTO\FunctionResponse;

/** Runs the abilities that the model calls, as the job's user, and after whatever approval each needs. */
final class Tools
{
    // These are for the model, so they are not translated.
    private const NO_SUCH_TOOL = 'There is no such tool.';
    private const NOT_PERMITTED = 'This user may not use this tool. It did not run.';
    private const REFUSED = 'The request to run this tool was refused. It did not run.';
    private const CHANGED = 'The tool was changed or removed meanwhile. It did not run.';
    private const FAILED = 'The tool failed.';
    private const UNKNOWN = 'The tool was started, and its outcome is unknown. It may have taken effect. '
        . 'Do not call it again. Tell the user to check with the staff.';

    /**
     * @param list<string> $abilities
     * @param array<string, Approver|null> $approvals
     */
    public function __construct(public readonly array $abilities, private readonly array $approvals)
    {
    }

    /** A misspelt name in $approvals would leave a refund to the customer's own approval, so it stops everything. */
    public function problem(): ?string
    {
        foreach ($this->abilities as $name) {
            if (!is_string($name) || !wp_has_ability($name)) {
                /* translators: %s: an ability's name. */
                $format = __('The assistant is given the ability %s, which is not registered.', 'runctl');
                return sprintf($format, is_string($name) ? $name : get_debug_type($name));
            }
        }
        foreach ($this->approvals as $name => $approver) {
            if (!in_array($name, $this->abilities, true) || !($approver === null || $approver instanceof Approver)) {
                /* translators: %s: an ability's name. */
                $format = __('In approvals, %s must be one of the abilities, with an Approver or null.', 'runctl');
                return sprintf($format, $name);
            }
        }
        return null;
    }

    /** @param string $position Names the call within its message, so that it keeps its steps if the abilities change. */
    public function run(FunctionCall $call, string $position, Worker $worker): FunctionResponse
    {
        // In a step, since the answer may change: an order that has been refunded may not be refunded.
        $plan = $worker->step("check-$position", fn (string $key): array => $this->plan($call, $key));
        $response = isset($plan['error']) ? $plan : $this->carryOut($plan, $call, $worker);
        return new FunctionResponse($call->getId(), $call->getName(), $response);
    }

    private function find(FunctionCall $call): ?\WP_Ability
    {
        foreach ($this->abilities as $name) {
            if (\WP_AI_Client_Ability_Function_Resolver::ability_name_to_function_name($name) === $call->getName()) {
                return wp_get_ability($name);
            }
        }
        return null;
    }

    /** Providers' plugins give null for `{}`, and for input that is not JSON. An object's schema would refuse null. */
    private static function input(\WP_Ability $ability, FunctionCall $call): mixed
    {
        $schema = $ability->get_input_schema();
        return $schema === [] ? null : $call->getArgs() ?? $schema['default'] ?? [];
    }

    /**
     * Decides what becomes of a call. Nobody is asked to approve one that could not run.
     *
     * @return array{id: string, name: string, label: string, input: mixed, terms: array}|array{error: string}
     */
    private function plan(FunctionCall $call, string $key): array
    {
        $ability = $this->find($call);
        if ($ability === null) {
            return ['error' => self::NO_SUCH_TOOL];
        }
        $input = self::input($ability, $call);
        $normalized = $ability->normalize_input($input);
        $validity = is_wp_error($normalized) ? $normalized : $ability->validate_input($normalized);
        if (is_wp_error($validity)) {
            return ['error' => $validity->get_error_message()];
        }
        if ($ability->check_permissions($normalized) !== true) {
            return ['error' => self::NOT_PERMITTED];
        }
        return [
            // The model's own ids may be missing, or the same in every reply.
            'id' => substr(hash('sha256', $key), 0, 16),
            'name' => $ability->get_name(),
            // A translation may change, and every pass must ask for the same.
            'label' => $ability->get_label(),
            'input' => $input,
            'terms' => $this->terms($ability),
        ];
    }

    /** @return array{approver: string|null, readonly: bool} */
    private function terms(\WP_Ability $ability): array
    {
        return ['approver' => $this->approver($ability)?->value, 'readonly' => self::isReadOnly($ability)];
    }

    private function approver(\WP_Ability $ability): ?Approver
    {
        return match (true) {
            array_key_exists($ability->get_name(), $this->approvals) => $this->approvals[$ability->get_name()],
            self::isReadOnly($ability) => null,
            is_user_logged_in() => Approver::Owner,
            default => Approver::Operator,
        };
    }

    /** @return array{result: mixed}|array{error: string} */
    private function carryOut(array $plan, FunctionCall $call, Worker $worker): array
    {
        $request = [
            'id' => $plan['id'],
            'name' => $plan['name'],
            'label' => $plan['label'],
            'input' => $plan['input'] === null || $plan['input'] === [] ? new \stdClass() : $plan['input'],
        ];
        $approver = Approver::tryFrom($plan['terms']['approver'] ?? '');
        if ($approver === Approver::Operator) {
            self::announce($request, $worker);
        }
        if ($approver !== null && !$worker->approve("approval-{$plan['id']}", $request, $approver)) {
            return ['error' => self::REFUSED];
        }
        $worker->emit('tool_call', metadata: $request);
        $response = $this->executeInStep($plan, $call, $worker);
        // The result may hold what this reader must not see.
        $worker->emit('tool_result', metadata: ['id' => $plan['id']]);
        return $response;
    }

    private static function announce(array $request, Worker $worker): void
    {
        $announce = static fn () => do_action('runctl_approval_requested', $request, $worker->job);
        try {
            $worker->once("announcement-{$request['id']}", $announce);
        } catch (StepFailed $e) {
            // The request still shows under Tools > runctl.
            self::log($e, $worker);
        }
    }

    /** @return array{result: mixed}|array{error: string} */
    private function executeInStep(array $plan, FunctionCall $call, Worker $worker): array
    {
        $isReadOnly = $plan['terms']['readonly'];
        $step = $isReadOnly ? $worker->step(...) : $worker->once(...);
        try {
            return $step("tool-{$plan['id']}", fn (): array => $this->execute($plan, $call));
        } catch (StepFailed $e) {
            self::log($e, $worker);
            return ['error' => $isReadOnly ? self::FAILED : self::UNKNOWN];
        }
    }

    /** @return array{result: mixed}|array{error: string} */
    private function execute(array $plan, FunctionCall $call): array
    {
        $ability = $this->find($call);
        // The site's code may have changed since the plan, and a user's approval must not stand in for staff's.
        if ($ability === null || $this->terms($ability) !== $plan['terms']) {
            return ['error' => self::CHANGED];
        }
        $result = $ability->execute($plan['input']);
        if (!is_wp_error($result)) {
            return ['result' => $result];
        }
        // WordPress's own codes for an ability that broke, perhaps after its effect. The cause is not for the model.
        if (in_array($result->get_error_code(), ['ability_callback_exception', 'ability_invalid_output'], true)) {
            throw new \RuntimeException($result->get_error_message());
        }
        return ['error' => $result->get_error_message()];
    }

    private static function isReadOnly(\WP_Ability $ability): bool
    {
        return ($ability->get_meta_item('annotations')['readonly'] ?? null) === true;
    }

    /** In a step, since every later pass meets the same failure. */
    private static function log(StepFailed $failure, Worker $worker): void
    {
        $line = "runctl: the assistant's step $failure->step failed: " . wp_json_encode($failure->getMessage());
        $worker->step('log', static fn () => error_log($line));
    }
}
