package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/session"
	"github.com/runctl/runctl/internal/wordpress"
)

const (
	storedRows   = "runctl on rows, 64 callers, from 1,000 stored runs"
	storedShared = "runctl on agents-api, 64 callers, from 1,000 stored runs"
	storedPHP    = "PHP's protocol, 64 processes, from 1,000 stored runs"
)

// besidePHP gives each trial a new database that has 1,000 finished runs.
func (l *lab) besidePHP(r *report) error {
	ours := func(layout string, fill func(*site, *process) error) func() (sample, error) {
		return func() (sample, error) {
			s, err := l.newSite("stored", sessions)
			if err != nil {
				return sample{}, err
			}
			replica, err := s.serve(layout, noSweeps)
			if err != nil {
				return sample{}, err
			}
			defer replica.stop()
			if err := fill(s, replica); err != nil {
				return sample{}, err
			}
			w := newWorkload(replica)
			return w.measure(l.duration, crowd, func(int) caller { return w.cycle(sessions) })
		}
	}
	err := l.interleave(r, []trial{
		{storedRows, ours("rows", func(_ *site, replica *process) error { return openEverySession(replica) })},
		{storedShared, ours("agents-api", func(s *site, _ *process) error { return s.storePHPRuns() })},
		{storedPHP, l.phpProtocol},
	})
	if err == nil {
		r.atLeast("rows against PHP's protocol", storedRows, storedPHP, 100)
		r.atLeast("agents-api layout against PHP's protocol", storedShared, storedPHP, 20)
	}
	return err
}

// storePHPRuns writes agents-api's row with a finished run in each session.
func (s *site) storePHPRuns() error {
	const at = "2026-01-01T00:00:00+00:00"
	var runs, events []string
	for n := 1; n <= sessions; n++ {
		id := fmt.Sprintf("run_%032x", n)
		runs = append(runs, fmt.Sprintf(`%[1]q:{"run_id":%[1]q,"session_id":"s-%[2]d","status":"completed","started_at":%[3]q,"updated_at":%[3]q,`+
			`"metadata":{"agent":"helper"},"_owner":%[4]q,"_claim_token":"claim_%032[2]x"}`, id, n, at, session.Owner{Type: "user", Key: "1"}.Fingerprint()))
		events = append(events, fmt.Sprintf(`%q:[{"id":"0","type":"run_started","created_at":%[2]q,"metadata":{"status":"running"}},`+
			`{"id":"1","type":"run_finished","created_at":%[2]q,"metadata":{"status":"completed"}}]`, id, at))
	}
	state, err := phpserial.FromJSON([]byte(`{"runs":{` + strings.Join(runs, ",") + `},"queues":{},"events":{` + strings.Join(events, ",") + `}}`))
	if err == nil {
		_, err = s.Exec("INSERT INTO wp_options (option_name, option_value, autoload) VALUES (?, ?, 'no')", wordpress.StateName, phpserial.Marshal(state))
	}
	return err
}

// phpProtocol runs the cycle in the PHP program that the tests set beside
// runctl. It stands in for the plugin: it locks, reads and writes as that does,
// but loads no WordPress and checks no owner.
func (l *lab) phpProtocol() (sample, error) {
	s, err := l.newSite("stored", 1)
	if err != nil {
		return sample{}, err
	}
	if err := s.storePHPRuns(); err != nil {
		return sample{}, err
	}
	ledger, callers := newWorkload(nil), make([]caller, crowd)
	for i := range callers {
		p, err := s.startPeer()
		if err != nil {
			return sample{}, err
		}
		defer p.stop()
		callers[i] = func(t *timer) error {
			id, at := "r-"+strconv.FormatInt(serial.Add(1), 10), sessionID(sessions)
			call := func(op, text string) error { return t.time(func() error { return p.call(ledger, op, id, at, text) }) }
			enqueue := func() error {
				n := serial.Add(1)
				ledger.note(n, 1)
				return call("enqueue", strconv.FormatInt(n, 10)+filler)
			}
			if err := call("start", "t"); err != nil {
				return err
			}
			for range 2 {
				if err := enqueue(); err != nil {
					return err
				}
			}
			if err := call("claim", ""); err != nil {
				return err
			}
			return call("finish", "completed")
		}
	}
	result, err := drive(l.duration, callers)
	return result, errors.Join(err, ledger.verify())
}

// A peer is one PHP process.
type peer struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *json.Decoder
}

func (s *site) startPeer() (*peer, error) {
	cmd := exec.Command("php", "../test/compat/testdata/peer.php", "utf8mb4")
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(s.lab.mariadb.Addr)
	_, err := fmt.Fprintf(in, `{"hostname":%q,"port":%s,"username":"root","database":%q}`+"\n", host, port, s.name)
	return &peer{cmd: cmd, in: in, out: json.NewDecoder(out)}, err
}

// call asks again if the process gives up on the mutex, as it does after 5 s.
func (p *peer) call(ledger *workload, op, run, session, text string) error {
	for {
		var answer struct {
			Outcome string
			Claimed []message
		}
		err := json.NewEncoder(p.in).Encode(map[string]string{"op": op, "run": run, "session": session, "owner": "user:1", "text": text})
		if err := errors.Join(err, p.out.Decode(&answer)); err != nil || answer.Outcome == "ok" {
			ledger.delivered(answer.Claimed)
			return err
		}
	}
}

func (p *peer) stop() {
	_ = p.in.Close() // which ends its loop
	_ = p.cmd.Wait()
}
