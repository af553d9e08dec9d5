package infer

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/runctl/runctl/internal/model"
	"github.com/runctl/runctl/internal/run"
)

func TestTheLongestCallFitsInARun(t *testing.T) {
	for _, eventsPerAppend := range []int{1, 2} { // reasoning and text may alternate
		events := 0
		for elapsed := time.Duration(0); elapsed < maxCallTime; elapsed += joinDelay(1, events) {
			events += eventsPerAppend
		}
		if events > run.MaxEvents*9/10 {
			t.Errorf("an hour of text makes %d events", events)
		}
	}
}

func TestTextIsJoinedForLongerOnABusyReplica(t *testing.T) {
	for calls, want := range map[int]time.Duration{1: joinTime, 250: time.Second / 2, 1000: time.Second, 2000: 2 * time.Second} {
		if got := joinDelay(calls, 0); got != want {
			t.Errorf("%d calls: got %s, want %s", calls, got, want)
		}
	}
}

func TestLongTextIsSplitBetweenCharacters(t *testing.T) {
	text := "a" + strings.Repeat("😀", run.MaxEventBytes/2)
	buffer := newTextBuffer(true, false)
	buffer.add(model.Delta{Text: text, Reasoning: "hidden"})
	var joined string
	for _, event := range buffer.take() {
		if event.Size() > run.MaxEventBytes || !utf8.ValidString(event.Message) {
			t.Errorf("an event of %d bytes cannot be stored", event.Size())
		}
		joined += event.Message
	}
	if joined != text || len(buffer.take()) > 0 {
		t.Errorf("the events hold %d bytes of %d, or some come twice", len(joined), len(text))
	}
}
