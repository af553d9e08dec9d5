package model

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tmaxmax/go-sse"
)

const (
	// wireFactor is how many times the limit one document may be as it is sent, with its escapes and spaces.
	wireFactor = 4
	// streamFactor is how many times the limit a whole stream may be, as each token has a frame.
	streamFactor = 256
	// measureEvery is how many bytes of frames are added between two checks of the reply's size.
	measureEvery = 64 << 10
)

// ReadStream reads a stream of server-sent events, and calls see for each frame that is not a ping.
// The error is a [*ProviderError], [ErrCut], [ErrMalformed], or [ErrTooLarge] for a reply of over limit bytes.
func (f *Format) ReadStream(body io.Reader, limit int, see func(Delta)) (Reply, error) {
	s := stream{source: source{reader: body, left: streamFactor * limit}, assembler: f.newAssembler(), limit: limit, see: see}
	if err := s.read(); err != nil {
		return Reply{Generated: s.out.generated}, err
	}
	document, err := s.assembler.finish()
	if err != nil {
		return Reply{Generated: s.out.generated}, err
	}
	return f.reply(document, &s.out, limit, see)
}

// ReadWhole is [Format.ReadStream] for a provider that answered with one JSON document.
func (f *Format) ReadWhole(body io.Reader, limit int, see func(Delta)) (Reply, error) {
	text, err := io.ReadAll(io.LimitReader(body, int64(wireFactor*limit)+1))
	if err != nil {
		return Reply{}, fmt.Errorf("%w: %w", ErrCut, err)
	}
	if len(text) > wireFactor*limit {
		return Reply{Generated: limit}, ErrTooLarge
	}
	document, err := parse(text)
	switch {
	case errors.Is(err, ErrTooLarge):
		return Reply{Generated: limit}, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Reply{}, ErrCut
	case err != nil:
		return Reply{}, fmt.Errorf("%w: it is not JSON", ErrMalformed)
	case reportsError(document):
		return Reply{}, errorOf(document)
	case !f.complete(document):
		return Reply{}, fmt.Errorf("%w: it is not a finished %s reply", ErrMalformed, f.Name)
	}
	return f.reply(document, &output{}, limit, see)
}

// reply encodes a finished document, and shows whatever of it the frames have not.
func (f *Format) reply(document *node, out *output, limit int, see func(Delta)) (Reply, error) {
	if !out.hadText {
		var whole output
		f.show(document, &whole)
		out.text = whole.text
		if out.generated == 0 {
			out.reasoning = whole.reasoning
		}
		out.generated = max(out.generated, whole.generated)
	}
	reply := Reply{Usage: f.usage(document), Generated: out.generated}
	body, err := document.encode()
	if err != nil {
		return reply, fmt.Errorf("%w: it is nested too deeply", ErrMalformed)
	}
	if len(body) > limit {
		return reply, ErrTooLarge
	}
	if rest := out.rest(); rest != (Delta{}) {
		see(rest)
	}
	reply.Body = body
	return reply, nil
}

// A stream is the state of one [Format.ReadStream].
type stream struct {
	source     source
	assembler  assembler
	out        output
	limit      int
	see        func(Delta)
	unmeasured int
}

// read feeds frames to the assembler, up to the format's last one or the end of the body.
func (s *stream) read() error {
	// Some servers leave out the last blank line. A frame that was cut is still not JSON.
	body := io.MultiReader(&s.source, strings.NewReader("\n\n"))
	for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: wireFactor * s.limit}) {
		if errors.Is(err, bufio.ErrTooLong) || errors.Is(err, ErrTooLarge) {
			return ErrTooLarge
		}
		if err != nil {
			return s.source.bareErrorOr(fmt.Errorf("%w: %w", ErrCut, err))
		}
		last, err := s.add(event)
		if err != nil || last {
			return err
		}
	}
	return s.source.bareErrorOr(nil)
}

func (s *stream) add(event sse.Event) (last bool, err error) {
	data := strings.TrimSpace(event.Data)
	if data == "[DONE]" {
		return true, nil
	}
	if data == "" || isPing(event.Type) {
		return false, nil
	}
	frame, err := parse([]byte(data))
	switch {
	case errors.Is(err, ErrTooLarge):
		return false, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return false, ErrCut
	case event.Type == "error" || reportsError(frame):
		return false, ParseError([]byte(data))
	case !frame.is('{'):
		return false, fmt.Errorf("%w: a frame is not a JSON object", ErrMalformed)
	case isPing(frame.get("type").text()):
		return false, nil
	}
	last, err = s.assembler.add(frame, &s.out)
	if err != nil {
		return false, err
	}
	if s.tooLarge(len(data)) {
		return false, ErrTooLarge
	}
	s.see(s.out.take())
	return last, nil
}

// tooLarge reports whether the reply has outgrown the limit, after a frame of that many bytes.
func (s *stream) tooLarge(added int) bool {
	s.unmeasured += added
	if s.unmeasured < measureEvery {
		return false
	}
	s.unmeasured = 0
	return max(s.out.generated, s.assembler.size()) > wireFactor*s.limit
}

func isPing(name string) bool { return name == "ping" || name == "keepalive" }

// A source is the body of a stream. It bounds the stream's length, and keeps JSON that
// stands outside any frame, which is how Gemini reports an error in mid-stream.
type source struct {
	reader  io.Reader
	left    int
	midLine bool
	bare    []byte
}

func (s *source) Read(p []byte) (int, error) {
	if s.left < 0 {
		return 0, ErrTooLarge
	}
	n, err := s.reader.Read(p)
	s.left -= n
	for line := range bytes.Lines(p[:n]) {
		isBare := s.bare != nil || !s.midLine && (line[0] == '{' || line[0] == '[')
		if isBare && len(s.bare) < MaxErrorBytes {
			s.bare = append(s.bare, line...)
		}
		s.midLine = line[len(line)-1] != '\n'
	}
	return n, err
}

// bareErrorOr returns the error that stood outside the frames, or else err.
func (s *source) bareErrorOr(err error) error {
	if s.bare == nil {
		return err
	}
	document, _ := parse(s.bare) // what does not parse reports no error
	if reportsError(document) || reportsError(document.first()) {
		return errorOf(document)
	}
	return fmt.Errorf("%w: there is JSON outside its frames", ErrMalformed)
}
