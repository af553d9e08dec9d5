package model_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/runctl/runctl/internal/model"
)

const limit = 512 << 10

var formats = []*model.Format{model.ChatCompletions, model.Responses, model.Anthropic, model.Gemini}

// An outcome is all that a read gave, in a form that can be compared.
type outcome struct {
	reply           string
	text, reasoning string
	usage           model.Usage
	err             error
	refusal         string
}

type reader func(io.Reader, int, func(model.Delta)) (model.Reply, error)

// read runs a reader, and checks what must hold for any input.
func read(t testing.TB, run reader, body io.Reader) (got outcome) {
	t.Helper()
	var text, reasoning strings.Builder
	reply, err := run(body, limit, func(delta model.Delta) {
		if !utf8.ValidString(delta.Text) || !utf8.ValidString(delta.Reasoning) {
			t.Errorf("a delta is not UTF-8: %q", delta)
		}
		text.WriteString(delta.Text)
		reasoning.WriteString(delta.Reasoning)
	})
	got = outcome{reply: string(reply.Body), text: text.String(), reasoning: reasoning.String(), usage: reply.Usage}
	if err == nil {
		if !reply.Body.IsValid() || reply.Body.Kind() != '{' || reply.Usage.Input < 0 || reply.Usage.Output < 0 {
			t.Errorf("the reply is not valid: %+v", got)
		}
		return got
	}
	if refusal, ok := errors.AsType[*model.ProviderError](err); ok {
		got.refusal = "(no message)"
		if refusal.Message != "" {
			got.refusal = refusal.Message
		}
		return got
	}
	for _, sentinel := range []error{model.ErrCut, model.ErrMalformed, model.ErrTooLarge} {
		if errors.Is(err, sentinel) {
			got.err = sentinel
			return got
		}
	}
	t.Fatalf("an error of no known kind: %v", err)
	return got
}

func (e example) want() outcome {
	return outcome{reply: e.reply, text: e.text, reasoning: e.reasoning, usage: e.usage, err: e.err, refusal: e.refusal}
}

func TestStreams(t *testing.T) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			spellings := map[string]string{
				"as it is":           e.stream,
				"with CRLF":          strings.ReplaceAll(e.stream, "\n", "\r\n"),
				"with no last blank": strings.TrimRight(e.stream, "\n"),
			}
			for spelling, stream := range spellings {
				if got := read(t, e.format.ReadStream, strings.NewReader(stream)); got != e.want() {
					t.Errorf("%s:\n got %+v\nwant %+v", spelling, got, e.want())
				}
				checkSplits(t, e.format, stream)
			}
			checkCuts(t, e.format, e.stream, 1)
		})
	}
}

// pieces gives out a text in pieces of random length.
type pieces struct {
	text   io.Reader
	random *rand.Rand
}

func (p pieces) Read(buffer []byte) (int, error) {
	return p.text.Read(buffer[:min(len(buffer), 1+p.random.IntN(200))])
}

// checkSplits checks that however a stream is split, it gives the same.
func checkSplits(t testing.TB, format *model.Format, stream string) {
	t.Helper()
	want := read(t, format.ReadStream, strings.NewReader(stream))
	splits := []io.Reader{iotest.OneByteReader(strings.NewReader(stream)), iotest.DataErrReader(strings.NewReader(stream))}
	for seed := range uint64(5) {
		splits = append(splits, pieces{text: strings.NewReader(stream), random: rand.New(rand.NewPCG(seed, 0))})
	}
	for i, split := range splits {
		if got := read(t, format.ReadStream, split); got != want {
			t.Errorf("split %d:\n got %+v\nwant %+v", i, got, want)
		}
	}
}

// checkCuts checks that a broken connection is a success only once the whole reply has
// arrived, and that a stream which merely ends is one only after its format's last mark.
func checkCuts(t *testing.T, format *model.Format, stream string, step int) {
	t.Helper()
	whole := read(t, format.ReadStream, strings.NewReader(stream))
	for length := 0; length < len(stream); length += step {
		start := stream[:length]
		broken := read(t, format.ReadStream, io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF)))
		if broken.reply != "" && broken != whole {
			t.Fatalf("broken after %d bytes, it is a success: %+v", length, broken)
		}
		if !strings.HasPrefix(whole.text, broken.text) {
			t.Fatalf("broken after %d bytes, it shows %q", length, broken.text)
		}
		ended := read(t, format.ReadStream, strings.NewReader(start))
		if ended.reply != "" && !lastMark.MatchString(start) {
			t.Fatalf("ended after %d bytes, it is a success: %+v", length, ended)
		}
	}
}

var lastMark = regexp.MustCompile(`("(finish_reason|finishReason|blockReason)": ?"\w+"|"message_stop"|"response\.(completed|incomplete)").*}`)

func TestAWholeReplyGivesWhatItsStreamGave(t *testing.T) {
	for _, e := range examples {
		if e.reply == "" {
			continue
		}
		got, want := read(t, e.format.ReadWhole, strings.NewReader(e.reply)), e.want()
		if e.format == model.Responses {
			want.reasoning = "" // these examples' replies leave it out
		}
		if got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", e.name, got, want)
		}
	}
}

func TestAWholeReplyThatIsNotOne(t *testing.T) {
	for body, want := range map[string]outcome{
		`<html>`:                      {err: model.ErrMalformed},
		`{"ok":true}`:                 {err: model.ErrMalformed},
		`[]`:                          {err: model.ErrMalformed},
		``:                            {err: model.ErrMalformed},
		`{"choices":[`:                {err: model.ErrCut},
		`{"error":{"message":"Bad"}}`: {refusal: "Bad"},
	} {
		for _, format := range formats {
			if got := read(t, format.ReadWhole, strings.NewReader(body)); got != want {
				t.Errorf("%s, %q: got %+v, want %+v", format.Name, body, got, want)
			}
		}
	}
}

// endless repeats a text, and counts what has been read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(buffer []byte) (int, error) {
	n := copy(buffer, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func TestAnEndlessReplyIsRefused(t *testing.T) {
	const small = 32 << 10
	words := strings.Repeat("word ", 100)
	for name, c := range map[string]struct {
		run           reader
		start, repeat string
		within        int
	}{
		"chat's text":       {run: model.ChatCompletions.ReadStream, repeat: frames(delta(`"content":"` + words + `"`)), within: 10 * small},
		"an unknown list":   {run: model.ChatCompletions.ReadStream, repeat: frames(delta(`"notes":["` + words + `"]`)), within: 10 * small},
		"responses' text":   {run: model.Responses.ReadStream, repeat: frames(`{"type":"response.output_text.delta","delta":"` + words + `"}`), within: 10 * small},
		"responses' items":  {run: model.Responses.ReadStream, repeat: frames(`{"type":"response.output_item.done","item":{"a":"` + words + `"}}`), within: 10 * small},
		"a signature":       {run: model.Anthropic.ReadStream, start: frames(messageStart, blockStart("0", "{}")), repeat: frames(blockDelta("0", `"signature":"`+words+`"`)), within: 10 * small},
		"gemini's files":    {run: model.Gemini.ReadStream, repeat: frames(parts(`{"inlineData":"` + words + `"}`)), within: 10 * small},
		"one frame":         {run: model.Gemini.ReadStream, start: "data: ", repeat: words, within: 5 * small},
		"comments":          {run: model.Gemini.ReadStream, repeat: ": " + words + "\n\n", within: 260 * small},
		"a whole reply":     {run: model.Gemini.ReadWhole, repeat: words, within: 5 * small},
		"JSON in no frames": {run: model.Gemini.ReadStream, repeat: "{" + words + "\n\n", within: 260 * small},
	} {
		body := &endless{text: c.repeat}
		_, err := c.run(io.MultiReader(strings.NewReader(c.start), body), small, func(model.Delta) {})
		if !errors.Is(err, model.ErrTooLarge) || body.read > c.within {
			t.Errorf("%s: %v after %d bytes", name, err, body.read)
		}
	}
}

func TestALastEventOfOver64KB(t *testing.T) {
	reply := `{"instructions":"` + strings.Repeat("x", 200<<10) + `","output":[]}`
	got := read(t, model.Responses.ReadStream, strings.NewReader(frames(`{"type":"response.completed","response":`+reply+`}`)))
	if got.reply != reply {
		t.Errorf("the reply has %d bytes, and the error is %v", len(got.reply), got.err)
	}
}

func TestPingsAreNotSeen(t *testing.T) {
	stream := ": hello\n\nevent: ping\ndata: still here\n\n" + frames(`{"type":"ping"}`, `{"type":"keepalive"}`)
	for _, format := range formats {
		_, err := format.ReadStream(strings.NewReader(stream), limit, func(model.Delta) { t.Errorf("%s saw a ping", format.Name) })
		if !errors.Is(err, model.ErrCut) {
			t.Errorf("%s: %v", format.Name, err)
		}
	}
}

func TestACutStreamCountsWhatWasGenerated(t *testing.T) {
	stream := frames(delta(`"reasoning":"12"`), delta(`"content":"345"`), delta(`"tool_calls":[{"function":{"arguments":"6789"}}]`))
	reply, err := model.ChatCompletions.ReadStream(strings.NewReader(stream), limit, func(model.Delta) {})
	if !errors.Is(err, model.ErrCut) || reply.Generated != 9 {
		t.Errorf("got %d bytes and %v", reply.Generated, err)
	}
}

func FuzzChatCompletions(f *testing.F) { fuzz(f, model.ChatCompletions) }
func FuzzResponses(f *testing.F)       { fuzz(f, model.Responses) }
func FuzzAnthropic(f *testing.F)       { fuzz(f, model.Anthropic) }
func FuzzGemini(f *testing.F)          { fuzz(f, model.Gemini) }

func fuzz(f *testing.F, format *model.Format) {
	for _, e := range examples {
		if e.format == format {
			f.Add(e.stream)
			f.Add(e.reply)
		}
	}
	f.Fuzz(func(t *testing.T, body string) {
		read(t, format.ReadWhole, strings.NewReader(body))
		whole := read(t, format.ReadStream, strings.NewReader(body))
		if split := read(t, format.ReadStream, iotest.OneByteReader(strings.NewReader(body))); split != whole {
			t.Errorf("byte by byte it gives %+v, and at once %+v", split, whole)
		}
	})
}
