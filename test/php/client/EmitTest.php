<?php

declare(strict_types=1);

namespace Runctl\Tests;

use Runctl\Event;
use Runctl\InvalidRequestException;
use Runctl\Message;
use Runctl\RunStatus;
use Runctl\Worker;

final class EmitTest extends ClientTestCase
{
    public function testJoinsCharactersThatAreCutBetweenDeltas(): void
    {
        $events = $this->emitted(function (Worker $worker): void {
            $worker->emit('delta', "Gr\xC3");
            $worker->emit('thinking', 'hm');
            $worker->emit('delta');
            $worker->emit('delta', "\xBC");
            array_map(fn (string $byte) => $worker->emit('delta', $byte), str_split('ße 日🚀'));
        });
        self::assertSame(['Grüße 日🚀', 'hm'], [self::text($events, 'delta'), self::text($events, 'thinking')]);
    }

    public function testAnUnfinishedCharacterDoesNotReachTheNextMessage(): void
    {
        $this->chat->finish($this->chat->send($this->session, 'earlier')->run);
        $events = $this->emitted(fn (Worker $worker) => $worker->emit('delta', "a\xF0\x9F"));
        self::assertSame("a\u{FFFD}a\u{FFFD}", self::text($events, 'delta'));
    }

    public function testSplitsALongDeltaBetweenCharacters(): void
    {
        $text = str_repeat("a🚀日ü\"\x01", 17_000);
        $metadata = ['block' => str_repeat('é/"', 2_000)];
        $events = $this->emitted(fn (Worker $worker) => $worker->emit('delta', $text, $metadata));
        self::assertSame($text, self::text($events, 'delta'));
        self::assertSame(array_fill(0, 4, $metadata), array_column($events, 'metadata'));
    }

    public function testAnEventThatJustFitsStaysWhole(): void
    {
        $text = str_repeat('a', 65_536 - strlen('delta{"n":1}'));
        self::assertCount(1, $this->emitted(fn (Worker $worker) => $worker->emit('delta', $text, ['n' => 1])));
    }

    public function testRefusesByNameWhatItCannotSendAndGoesOn(): void
    {
        $loop = [];
        $loop['self'] = &$loop;
        $unsendable = [
            'metadata.usage.cost cannot' => [null, ['ok' => 1, 'usage' => ['cost' => NAN]]],
            'metadata.scores.1 cannot' => [null, ['scores' => [1.0, -INF]]],
            'metadata.tool.out cannot' => [null, ['tool' => (object) ['out' => "\xFF"]]],
            'metadata.keys cannot' => [null, ['keys' => ["\xFF" => 1]]],
            'metadata.file cannot' => [null, ['file' => STDIN]],
            'metadata.self' => [null, $loop],
            'metadata.deep.0' => [null, ['deep' => json_decode(str_repeat('[', 63) . str_repeat(']', 63))]],
            'metadata cannot' => ['a', ['blob' => str_repeat('a', 70_000)]],
            'message cannot' => [str_repeat('a', 100_000) . "\xFF", null],
        ];
        $events = $this->emitted(function (Worker $worker) use ($unsendable): void {
            foreach ($unsendable as $name => [$message, $metadata]) {
                $code = $name === 'metadata cannot' ? 'too_large' : 'invalid_request';
                $emit = fn () => $worker->emit('delta', $message, $metadata);
                $refusal = self::assertRefused(InvalidRequestException::class, $code, $emit);
                self::assertStringStartsWith($name, $refusal->getMessage());
            }
            $worker->emit('delta', 'fine');
        });
        self::assertSame('fine', self::text($events, 'delta'));
    }

    /** @return list<Event> What $handler emitted in a run, which must complete. */
    private function emitted(callable $handler): array
    {
        $run = $this->chat->send($this->session, 'one')->run;
        $run = $this->chat->work($run, fn (Message $message, Worker $worker) => $handler($worker));
        self::assertSame(RunStatus::Completed, $run->status);
        return array_slice([...$this->chat->follow($run->runId)], 1, -1);
    }

    /** @param list<Event> $events */
    private static function text(array $events, string $type): string
    {
        return implode(array_column(array_filter($events, fn (Event $e) => $e->type === $type), 'message'));
    }
}
