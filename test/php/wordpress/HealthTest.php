<?php

declare(strict_types=1);

namespace Runctl\Tests;

final class HealthTest extends SiteTestCase
{
    public function testAWorkingServerIsGood(): void
    {
        self::assertSame('good', self::inNewRequest([], 'site_health')['status']);
    }

    /** @group rows */
    public function testTheOldLayoutIsNotAdvisedAfterAnImport(): void
    {
        self::assertSame('good', self::inNewRequest([], 'site_health')['status']);
    }

    public function testWarnsIfAgentsApiIsNotShared(): void
    {
        global $wpdb;
        $rename = "UPDATE {$wpdb->base_prefix}options SET option_name = %s WHERE option_name = %s";
        $wpdb->query($wpdb->prepare($rename, 'hidden_marker', 'runctl_marker'));
        $result = self::inNewRequest([], 'site_health');
        $wpdb->query($wpdb->prepare($rename, 'runctl_marker', 'hidden_marker'));
        self::assertSame('recommended', $result['status']);
    }

    public static function pages(): array
    {
        return [
            'an allowed origin' => ['https://chat.test', 'http://Site.test:80/blog', 'accepts this site'],
            'the same origin' => ['https://other.test/runctl', 'https://other.test', 'accepts this site'],
            'another origin' => ['https://chat.test', 'https://site.test/blog', '--cors-origin https://site.test.'],
            'a private address' => ['http://127.0.0.1:8420', 'http://site.test', 'only this machine can reach'],
            'mixed content' => ['http://chat.test', 'https://site.test', 'as its HTTPS address'],
        ];
    }

    /** @dataProvider pages */
    public function testNamesWhatKeepsBrowsersFromTheServer(string $publicUrl, string $home, string $said): void
    {
        $result = self::inNewRequest([], 'site_health_with_chat', $publicUrl, $home);
        self::assertStringContainsString($said, $result['description']);
    }

    public static function faults(): array
    {
        return [
            'not configured' => [['TEST_URL' => ''], 'Define RUNCTL_URL'],
            'wrong key' => [['TEST_KEY' => 'a-wrong-key'], 'Set RUNCTL_API_KEY'],
            'server down' => [['TEST_URL' => getenv('TEST_CLOSED_URL')], 'Start the server, and check that RUNCTL_URL'],
        ];
    }

    /** @dataProvider faults */
    public function testAFaultIsCriticalAndNamed(array $env, string $cause): void
    {
        $result = self::inNewRequest($env, 'site_health');
        self::assertSame('critical', $result['status']);
        self::assertStringContainsString($cause, $result['description']);
    }
}
