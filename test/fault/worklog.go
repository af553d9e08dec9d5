package fault

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// clock is how a failure's report shows a time.
const clock = "15:04:05.000"

// A workLog is what woken workers have done, by the test's clock.
type workLog struct {
	mu        sync.Mutex
	wakes     map[string]time.Time // when each arrived
	firstTry  map[string]time.Time // of each take, by its key
	shifts    map[string]*shift    // by claim token
	byWake    map[string]*shift
	bySession map[string][]*shift
	effects   map[string]int // by message
	tally     map[string]int
}

// A shift is one worker's time with a job. It began between asked and from, and surely
// lasted until until.
type shift struct {
	job
	asked, from, until time.Time
	// finished says that the worker was told that its run had completed.
	finished bool
	// answered says that the worker waited for a model call, and was told that it is done.
	answered bool
}

func (s *shift) String() string {
	return fmt.Sprintf("%s in %s for %q on attempt %d, asked at %s, held from %s until %s",
		s.RunID, s.SessionID, s.Message.Message, s.Message.Attempt, s.asked.Format(clock), s.from.Format(clock), s.until.Format(clock))
}

// sawAnswer reports whether the worker learned that its message's model call is recorded as done.
func (s *shift) sawAnswer() bool { return s.answered || s.step(stepModel).Status == "done" }

func newWorkLog() *workLog {
	return &workLog{
		wakes: map[string]time.Time{}, firstTry: map[string]time.Time{}, effects: map[string]int{}, tally: map[string]int{},
		shifts: map[string]*shift{}, byWake: map[string]*shift{}, bySession: map[string][]*shift{},
	}
}

func (l *workLog) woken(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wakes[id] = time.Now()
}

// record notes one try of a worker's call.
func (l *workLog) record(req request, sent time.Time, got reply, result outcome) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	wakeID, isTake := req.body["wake_id"].(string)
	if isTake && l.firstTry[req.key].IsZero() {
		l.firstTry[req.key] = sent
	}
	switch s := l.shifts[fmt.Sprint(req.body["claim_token"])]; {
	case result != answered, got.Code == "claim_expired", got.Code == "run_finished": // a fault may outlast a job's deadline
	case got.Code == "budget_exceeded" && req.body["budget"] != nil:
	case got.Code == "status_changed" && req.body["status"] == "begun" && s.script() == scriptAwait:
	case got.Code == "step_exists" && req.body["wait"] == true: // the repeat of a call whose reply was lost
	case got.Code != "":
		return fmt.Errorf("a worker's call to %s got %s", req.path, got.body)
	case isTake && got.status == http.StatusCreated:
		return l.begin(wakeID, &shift{job: got.job(), asked: l.firstTry[req.key], from: time.Now()})
	case got.status == http.StatusCreated: // an event, which only a job's one worker can append
		s.until = sent
		if s.abandoned(req) {
			s.until = sent.Add(jobTTL - 10*time.Millisecond) // the database's clock may be coarser
		}
	case got.Status == "done" && req.body["step"] == stepModel:
		s.answered = true
	case got.Status == "completed":
		s.finished = true
	}
	return nil
}

// abandoned reports whether only its deadline can end the job after this event.
func (s *shift) abandoned(event request) bool {
	return s.script() == scriptAbandon && s.Message.Attempt == 1 && event.body["seq"] == 1.0
}

func (l *workLog) begin(wakeID string, s *shift) error {
	if l.shifts[s.Token] != nil { // a repeat of its take
		return nil
	}
	other := l.byWake[wakeID]
	l.shifts[s.Token], l.byWake[wakeID], l.bySession[s.SessionID] = s, s, append(l.bySession[s.SessionID], s)
	switch age := s.asked.Sub(l.wakes[wakeID]); {
	case other != nil:
		return fmt.Errorf("one wake led to two jobs:\n%s\n%s", other, s)
	case age > wakeLife:
		return fmt.Errorf("a wake that was %s old led to %s", age, s)
	}
	return nil
}

// taken returns how many takes have got a job.
func (l *workLog) taken() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.shifts)
}

// of returns copies of a session's shifts.
func (l *workLog) of(session string) (shifts []*shift) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.bySession[session] {
		shifts = append(shifts, new(*s))
	}
	return shifts
}

// affected notes an effect that a worker has had for a message.
func (l *workLog) affected(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.effects[message]++
}

func (l *workLog) effectsOf(message string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.effects[message]
}

// count adds to what the summary says has been checked.
func (l *workLog) count(what string, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally[what] += n
}

// close checks the limit on woken jobs, and returns the counts since its last call.
func (l *workLog) close() (tally map[string]int, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []*shift
	for _, s := range l.shifts {
		all = append(all, s)
	}
	tally, l.tally = l.tally, map[string]int{}
	if together := overlap(all, wakeLimit); together != nil {
		return tally, fmt.Errorf("more woken jobs ran at once than --wake-limit allows:%s", lines(together))
	}
	return tally, nil
}

// overlap returns more than limit shifts that surely ran at one moment, or nil.
func overlap(shifts []*shift, limit int) (together []*shift) {
	for _, s := range slices.SortedFunc(slices.Values(shifts), func(a, b *shift) int { return a.from.Compare(b.from) }) {
		together = slices.DeleteFunc(together, func(other *shift) bool { return !other.until.After(s.from) })
		together = append(together, s)
		if len(together) > limit {
			return together
		}
	}
	return nil
}

func lines(shifts []*shift) (text string) {
	for _, s := range shifts {
		text += "\n" + s.String()
	}
	return text
}
