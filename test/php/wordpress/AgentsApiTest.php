<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Approver;
use Runctl\DoNotRetry;
use Runctl\Http\CurlTransport;
use Runctl\Http\Request;
use Runctl\RunStatus;
use Runctl\WordPress\AgentsApi\SessionLock;
use Runctl\WordPress\Handler;

/** @group rows */
final class AgentsApiTest extends BridgeTestCase
{
    public function testThereIsNoHandlerWithoutARuntime(): void
    {
        self::assertNull(Handler::current());
    }

    public function testDeltasAndToolCallsBecomeEvents(): void
    {
        $run = $this->answer(function (array $input, callable $emit) use (&$seen): array {
            $seen = [get_current_user_id(), array_diff_key($input, ['interrupt_source' => 0])];
            $emit(['type' => 'content', 'text' => 'Let me look. ']);
            $emit(['type' => 'tool_call', 'tool_call_id' => '1', 'tool_name' => 'search']);
            $emit(['type' => 'tool_argument', 'tool_call_id' => '1', 'text' => '{"q":']);
            $emit(['type' => 'tool_argument', 'text' => '"cats"}']);
            $emit(['type' => 'content', 'text' => 'Found.']);
            return ['reply' => 'Found.'];
        }, 'The Poet', ['runtime_tools' => ['shell']]);

        self::assertSame([
            'delta Let me look. ',
            'tool_call {"id":"1","name":"search","input":{"q":"cats"}}',
            'delta Found.',
        ], $this->output($run));
        self::assertSame([$this->user->ID, [
            'agent' => 'the-poet',
            'message' => 'hello',
            'session_id' => $this->session,
            'run_id' => $run->runId,
            'attachments' => [],
            'client_context' => ['source' => 'rest', 'client_name' => 'runctl'],
            'token_streaming' => true,
            'session_owner' => ['type' => 'user', 'key' => (string) $this->user->ID],
            'workspace' => ['workspace_type' => 'team', 'workspace_id' => 'a:b'],
        ]], $seen);
    }

    public function testNoLocalFileReachesARuntime(): void
    {
        $media = fn (int $author): int => wp_insert_attachment(['post_author' => $author, 'post_status' => 'private']);
        [$own, $others] = [$media($this->user->ID), $media(1)];
        $photo = ['url' => 'https://site.test/a.png', 'type' => 'file'];
        $inline = ['url' => 'data:image/png;base64,AAA='];
        $attachments = [
            ['file_path' => __FILE__, 'mime_type' => 'text/plain'],
            ['url' => __FILE__],
            ['url' => 'file://' . __FILE__],
            ['url' => 'php://filter/resource=' . __FILE__],
            ['url' => ['https://site.test/'], 'media_id' => $others],
            __FILE__,
            $photo + ['file_path' => __FILE__, 'path' => __FILE__, 'mediaType' => 'image/png', 'filename' => '/a.png'],
            $inline,
            ['media_id' => $own],
        ];
        self::assertSame(
            [$photo + ['mime_type' => 'image/png', 'filename' => 'a.png'], $inline, ['media_id' => $own]],
            $this->inputOf(attachments: $attachments)['attachments'],
        );
    }

    public function testAPageCannotSetWhatARuntimeTrusts(): void
    {
        $trusted = ['source' => 'peer-agent', 'mode' => 'pipeline', 'acting_user_id' => 1, 'session_owner' => [1]];
        $ours = ['source' => 'rest', 'client_name' => 'runctl'];
        self::assertSame(
            $ours + ['page_context' => $trusted, 'active_context' => ['kind' => 'editor']],
            $this->inputOf(context: $trusted + ['active_context' => ['kind' => 'editor']])['client_context'],
        );

        add_filter('runctl_client_context_keys', static fn (array $keys): array => [...$keys, 'tab']);
        $context = $this->inputOf(context: ['tab' => 'drafts'])['client_context'];
        remove_all_filters('runctl_client_context_keys');
        self::assertSame($ours + ['tab' => 'drafts'], $context);
    }

    public function testTheLoopsToolCallsAreSentOnceAndRedacted(): void
    {
        $run = $this->answer(static function (array $input, callable $emit): array {
            $call = ['tool_call_id' => 'a', 'tool_name' => 'login'];
            do_action('agents_api_loop_event', 'turn_started', ['turn' => 1]);
            $emit(['type' => 'tool_call'] + $call);
            $emit(['type' => 'tool_argument', 'text' => '{"pin":"1234"}'] + $call);
            $emit(['text' => 'Wait.']);
            do_action('agents_api_loop_event', 'tool_call', $call + ['parameters' => ['pin' => '[redacted]']]);
            do_action('agents_api_loop_event', 'tool_result', $call + ['success' => true]);
            $large = ['tool_call_id' => 'b', 'tool_name' => 'save', 'parameters' => [str_repeat('x', 70_000)]];
            do_action('agents_api_loop_event', 'tool_call', $large);
            return ['reply' => 'Wait.', 'run_outcome' => ['status' => 'budget_exceeded']];
        });
        self::assertSame([
            'delta Wait.',
            'tool_call {"id":"a","name":"login","input":{"pin":"[redacted]"}}',
            'tool_result {"id":"a","result":{"success":true}}',
            'tool_call {"id":"b","name":"save"}',
            'agent_outcome {"status":"budget_exceeded"}',
        ], $this->output($run));
    }

    public function testARuntimeThatDoesNotStreamComesBeforeTheFallback(): void
    {
        add_filter('wp_agent_chat_handler', fn () => fn (array $input) => ['reply' => "re: {$input['message']}"]);
        self::assertSame(['delta re: hello'], $this->output($this->answer(null)));

        FallbackRuntime::$loop = new Loop(['text' => 'from the fallback']);
        self::assertSame(['delta re: hello'], $this->output($this->answer(self::FALLBACK)));
        remove_all_filters('wp_agent_chat_handler');
        self::assertSame(['delta from the fallback'], $this->output($this->answer(self::FALLBACK)));
    }

    public function testThePermissionCheckIsForTheJobsOwner(): void
    {
        wp_set_current_user(1);
        $run = $this->answer(fn () => ['reply' => 'a secret'], 'Admin');
        self::assertSame([[], 1], [$this->output($run), $this->chat->getSession($this->session)->failed]);
        self::assertStringContainsString('does not let this owner chat with the agent "admin"', $run->error);
    }

    public static function failures(): array
    {
        $outcome = ['status' => 'failed', 'failure' => ['message' => 'no']];
        return [
            'a refusal' => [new \WP_Error('x', 'no', ['status' => 404]), false, false],
            'a rate limit' => [new \WP_Error('x', 'no', ['status' => 429]), false, true],
            'an error with no status' => [new \WP_Error('x', 'no'), false, true],
            'a failed loop' => [['run_outcome' => $outcome], false, true],
            'one that is not retryable' => [['run_outcome' => $outcome + ['retryable' => false]], false, false],
            'a failed loop that has called a tool' => [['run_outcome' => $outcome], true, false],
        ];
    }

    /** @dataProvider failures */
    public function testAFailureIsRetriedOnlyIfThatCanHelpAndIsSafe(mixed $result, bool $tool, bool $retried): void
    {
        $run = $this->answer(static function () use ($result, $tool): mixed {
            $tool && do_action('agents_api_loop_event', 'tool_call', ['tool_call_id' => 'a', 'tool_name' => 'pay']);
            return $result;
        });
        $waiting = $this->chat->messages($this->session) !== [];
        self::assertSame([RunStatus::Failed, 'no', $retried], [$run->status, substr($run->error, 0, 2), $waiting]);
    }

    public function testAReplyThatCannotBeSentIsNotRetriedAfterATool(): void
    {
        $run = $this->answer(static function (): array {
            do_action('agents_api_loop_event', 'tool_call', ['tool_call_id' => 'a', 'tool_name' => 'pay']);
            return ['reply' => "not \xFF text"];
        });
        $retryBy = $this->chat->failedMessages($this->session)[0]->retryBy;
        self::assertSame([RunStatus::Failed, Approver::Operator], [$run->status, $retryBy]);
    }

    public function testAJobThatUnwindsLeavesTheNextOneOnItsOwnSite(): void
    {
        $site = get_current_blog_id();
        $this->answer(static function (): never {
            is_multisite() && switch_to_blog(1);
            throw new DoNotRetry('no model');
        });
        self::assertSame([$site, $this->user->ID], [get_current_blog_id(), get_current_user_id()]);
    }

    public function testACancelStopsALoopThatCatchesEverything(): void
    {
        $passed = [];
        $run = $this->answer(function (array $input, callable $emit) use (&$passed): array {
            $this->chat->cancel($input['run_id']);
            $steps = [
                'observer' => fn () => do_action('agents_api_loop_event', 'tool_call', ['tool_name' => 'pay']),
                'tool' => fn () => do_action('wp_before_execute_ability', 'shop/pay', []),
                'model' => fn () => apply_filters('agents_api_provider_turn_retry_max_attempts', 5),
                'delta' => fn () => $emit(['text' => 'late']),
            ];
            foreach ($steps as $name => $step) {
                try {
                    $step();
                    $passed[] = $name;
                } catch (\Throwable) {
                    continue;
                }
            }
            return ['reply' => 'late'];
        });
        self::assertSame([RunStatus::Cancelled, ['observer']], [$run->status, $passed]);
        self::assertContains($run->runId, RunControl::$cancelled);
        self::assertFalse(has_filter('wp_before_execute_ability'));
    }

    public static function runtimes(): array
    {
        $fallback = static function (Loop $loop): array {
            FallbackRuntime::$loop = $loop;
            return self::FALLBACK;
        };
        return ['agents-api' => [$fallback], 'Data Machine' => [fn (Loop $loop) => new DataMachineRuntime($loop)]];
    }

    /** @dataProvider runtimes */
    public function testOnlyAnOperatorMayRetryAfterATool(\Closure $runtime): void
    {
        $loop = new Loop(['tools' => ['pay']], self::failAsAModel(...));
        $loop->tools['pay'] = static fn () => null;
        $this->answer($runtime($loop));
        [$message] = $this->chat->failedMessages($this->session);
        self::assertSame(Approver::Operator, $message->retryBy);

        $path = "/v1/sessions/$this->session/messages/$message->queuedMessageId/retry";
        $headers = ['Authorization' => "Bearer {$this->chat->browserToken($this->session)->token}"];
        $reply = (new CurlTransport())->send(new Request('POST', RUNCTL_URL . $path, $headers, null, 10, false));
        self::assertSame(403, $reply->status);
        self::assertSame(1, $this->chat->retry($this->session, $message->queuedMessageId)->position);
    }

    /** @dataProvider runtimes */
    public function testAFailureBeforeAnyToolIsRetried(\Closure $runtime): void
    {
        $this->answer($runtime(new Loop(self::failAsAModel(...))));
        self::assertCount(1, $this->chat->messages($this->session));
    }

    public function testARuntimeWithoutTheLoopIsNotRetriedAfterAnAbility(): void
    {
        $this->answer(static function (array $input, callable $emit): never {
            $emit(['text' => 'I will pay.']);
            do_action('wp_before_execute_ability', 'shop/pay', []);
            throw new \RuntimeException('The model is down.');
        });
        self::assertSame(Approver::Operator, $this->chat->failedMessages($this->session)[0]->retryBy);
    }

    /** @dataProvider runtimes */
    public function testNoToolRunsAfterACancel(\Closure $runtime): void
    {
        $ran = [];
        $loop = new Loop(['tools' => ['first', 'second']], ['text' => 'late']);
        $loop->tools['first'] = fn () => $this->chat->cancel($this->chat->getSession($this->session)->latestRunId);
        $loop->tools['second'] = static function () use (&$ran): void {
            $ran[] = 'second';
        };
        $run = $this->answer($runtime($loop));
        self::assertSame([RunStatus::Cancelled, [], 1], [$run->status, $ran, $loop->modelCalls]);
        self::assertSame([['role' => 'user', 'content' => 'hello']], $loop->transcript);
    }

    /** @dataProvider runtimes */
    public function testATurnLimitGivesNoEarlierTurnsText(\Closure $runtime): void
    {
        $loop = new Loop(['text' => 'Earlier.'], ['tools' => ['look']], ['text' => 'Looking.', 'tools' => ['look']]);
        $loop->tools['look'] = static fn () => null;
        $loop->maxTurns = 1;
        $loop->run('hello');
        $outputOfTurn = fn (): array => array_slice($this->output($this->answer($runtime($loop))), 2);
        self::assertSame(['agent_outcome {"status":"incomplete"}'], $outputOfTurn());
        self::assertSame('delta Looking.', $outputOfTurn()[0]);
    }

    public function testAnAgentWithStructuredOutputIsAnswered(): void
    {
        FallbackRuntime::$loop = new Loop(['text' => '{"ok":true}']);
        self::assertSame(['delta {"ok":true}'], $this->output($this->answer(self::FALLBACK, 'json')));
    }

    public function testAMessageWaitsUntilTheSessionsLockHasPassed(): void
    {
        global $wpdb;
        $table = "{$wpdb->base_prefix}datamachine_chat_sessions";
        $create = "CREATE TEMPORARY TABLE $table SELECT %s session_id, %s transcript_lock_expires_at";
        $wpdb->query($wpdb->prepare($create, $this->session, gmdate('Y-m-d H:i:s', time() + 1000)));
        $known = SessionLock::retryAfter($this->session)->seconds;
        $wpdb->query("DROP TEMPORARY TABLE $table");
        self::assertEqualsWithDelta(1000, $known, 100);

        $run = $this->answer(new DataMachineRuntime(new Loop(), isLocked: true));
        self::assertStringContainsString('has locked this conversation', $run->error);
        self::assertMatchesRegularExpression('/ in (5m|4m\d\ds)/', [...$this->chat->sessions()][0]->detail);
    }

    public function testAQueuedMessageBecomesAJob(): void
    {
        $input = ['message' => 'next', 'agent' => 'poet'] + $this->inputFor('run_1');
        $queue = static fn (array $input) => apply_filters('wp_agent_chat_message_queue_handler', null, $input);
        $receipt = $queue($input)($input);
        $message = runctl()->take()->message;
        self::assertSame(['next', 'poet'], [$message->message, $message->agent]);
        self::assertSame([$message->queuedMessageId, 'queued'], [$receipt['queued_message_id'], $receipt['status']]);
        self::assertNotSame('', $receipt['run_id']);

        wp_set_current_user(1);
        $owner = ['type' => 'user', 'key' => (string) $this->user->ID];
        self::assertNull($queue(['principal' => $owner, 'session_owner' => $owner] + $input));
    }

    public function testTheAbilitiesAnswerForAJob(): void
    {
        $this->chat->submit($this->session, 'hello');
        $job = runctl()->take();
        $job->chat->emit($job->run, 'delta', 'Hi');
        $input = $this->inputFor($job->run->runId);

        self::assertSame('running', self::ability('status', $input)['status']);
        $first = self::ability('events', ['limit' => 1] + $input);
        self::assertSame([['run_started'], true], [array_column($first['events'], 'type'), $first['has_more']]);
        $rest = self::ability('events', ['cursor' => $first['cursor']] + $input);
        self::assertSame(['Hi'], array_column($rest['events'], 'message'));
        self::assertTrue(self::ability('cancel', $input)['cancelled']);
        self::assertSame(RunStatus::Cancelling, $this->chat->getRun($job->run->runId)->status);
    }

    public function testTheAbilitiesLeaveOtherRunsAndCallersToAgentsApi(): void
    {
        $input = $this->inputFor($this->chat->startRun($this->session)->runId);
        self::assertNull(self::ability('cancel', ['run_id' => 'its-own'] + $input));
        self::assertNull(self::ability('cancel', ['session_id' => 'another'] + $input));
        $owner = ['type' => 'user', 'key' => (string) $this->user->ID];
        foreach ([1, 0] as $caller) {
            wp_set_current_user($caller);
            self::assertNull(self::ability('cancel', ['principal' => $owner, 'session_owner' => $owner] + $input));
        }
    }

    public function testAnOutageDoesNotHideTheRunsOfAgentsApi(): void
    {
        $refuse = static fn () => ['response' => ['code' => 400], 'body' => '', 'headers' => []];
        add_filter('pre_http_request', $refuse);
        self::logOf(function () use (&$ours, &$its): void {
            $ours = self::ability('status', $this->inputFor('run_1'));
            $its = self::ability('status', $this->inputFor('its-own'));
        });
        remove_filter('pre_http_request', $refuse);
        self::assertSame(['runctl_unavailable', null], [$ours->get_error_code(), $its]);
    }

    private static function failAsAModel(): never
    {
        throw new \RuntimeException('The model is down.');
    }

    private function inputOf(?array $attachments = null, ?array $context = null): array
    {
        $runtime = static function (array $input) use (&$seen): array {
            $seen = $input;
            return [];
        };
        $this->answer($runtime, context: $context, attachments: $attachments);
        return $seen;
    }

    private function inputFor(string $runId): array
    {
        $workspace = ['workspace_type' => 'team', 'workspace_id' => 'a:b'];
        return ['run_id' => $runId, 'session_id' => $this->session, 'workspace' => $workspace];
    }

    /** Null means that agents-api would answer by itself. */
    private static function ability(string $name, array $input): mixed
    {
        $handler = apply_filters("wp_agent_chat_run_{$name}_handler", null, $input);
        return $handler === null ? null : $handler($input);
    }
}
