package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	phpWorkers      = 50
	tokensPerSecond = 50
	// maxLag is how late a worker's last token may arrive if the worker has kept up.
	maxLag = 250 * time.Millisecond
)

// tokens streams replies from real PHP workers to their readers.
func (l *lab) tokens(r *report) error {
	const name = "a token from one of 50 PHP workers to its reader"
	s, err := l.newSite("tokens", sessions)
	if err != nil {
		return err
	}
	replica, err := s.serve("rows")
	if err != nil {
		return err
	}
	defer replica.stop()
	mostBehind := 0
	err = l.interleave(r, []trial{{name, func() (sample, error) {
		result, behind, err := l.streamReplies(replica)
		mostBehind = max(mostBehind, behind)
		return result, err
	}}})
	if err != nil {
		return err
	}
	r.within("of 50 PHP workers at 50 tokens a second, those that fall behind", float64(mostBehind), 0)
	r.within("a token to its reader, p99 in ms", median(r.samples[name], p99Millis), 150)
	return nil
}

// streamReplies returns the tokens' delays, and how many workers fell behind.
func (l *lab) streamReplies(replica *process) (_ sample, behind int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute+10*l.duration)
	defer cancel()
	count := max(1, int(l.duration.Seconds()*tokensPerSecond))
	w, replies := newWorkload(replica), make([]*reply, phpWorkers)
	for i := range replies {
		replies[i], err = startReply(ctx, w, fmt.Sprint("s-", i+1), count)
		if err != nil {
			return sample{}, 0, err
		}
	}
	began, delays := time.Now(), make([]timer, phpWorkers)
	err = inParallel(phpWorkers, func(i int) (err error) {
		// Models do not keep step, so the starts are spread over a tenth of a second.
		delays[i], err = replies[i].read(began.Add(time.Duration(i+1)*100*time.Millisecond/phpWorkers), count)
		return err
	})
	if err != nil {
		return sample{}, 0, err
	}
	for _, d := range delays {
		if d[count-1] > maxLag {
			behind++
		}
	}
	result := slices.Concat(delays...).summary(time.Since(began))
	result.memory = replica.memory()
	return result, behind, nil
}

// A reply is a PHP worker that waits in its handler, and the stream of its run.
type reply struct {
	worker *exec.Cmd
	start  io.Writer
	lines  *bufio.Scanner
}

// startReply starts a worker and a stream, which end with ctx at the latest.
func startReply(ctx context.Context, w *workload, session string, count int) (*reply, error) {
	c := w.client()
	id, err := w.start(c, new(timer), session)
	if err != nil {
		return nil, err
	}
	if err := w.enqueue(c, new(timer), session); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, c.close)
	lines, err := c.stream("/v1/runs/" + id)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "php", "worker.php", "http://"+c.addr, apiKey, id, strconv.Itoa(count), strconv.Itoa(tokensPerSecond))
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "ready\n" {
		return nil, errors.Join(fmt.Errorf("a PHP worker did not start: %q", line), cmd.Wait())
	}
	return &reply{worker: cmd, start: in, lines: lines}, nil
}

var tokenPattern = regexp.MustCompile(`(\d+)@(\d+)`)

// read starts the worker's tokens, and returns each one's delay. It fails unless all arrive once, in order.
func (r *reply) read(start time.Time, count int) (delays timer, err error) {
	if _, err := fmt.Fprintln(r.start, start.UnixMicro()); err != nil {
		return nil, err
	}
	for r.lines.Scan() {
		now := time.Now()
		for _, token := range tokenPattern.FindAllStringSubmatch(r.lines.Text(), -1) {
			if token[1] != strconv.Itoa(len(delays)) {
				return nil, fmt.Errorf("token %s arrived in place of token %d", token[1], len(delays))
			}
			due, _ := strconv.ParseInt(token[2], 10, 64)
			delays = append(delays, now.Sub(time.UnixMicro(due)))
		}
	}
	if len(delays) != count {
		err = fmt.Errorf("%d of %d tokens arrived", len(delays), count)
	}
	return delays, errors.Join(err, r.lines.Err(), r.worker.Wait())
}
