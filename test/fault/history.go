package fault

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// never is when a call with an unknown outcome returns. The checker may then
// put it after all others, which is the same as its not happening.
const never = math.MaxInt64

// An effect is the model of one call. It changes the state, and returns the
// answer that is right in that state.
type effect[S comparable] func(*S) string

// A history is the calls of one round, on a state that starts as the zero S.
type history[S comparable] struct {
	began time.Time

	mu      sync.Mutex
	calls   []porcupine.Operation
	unknown int
	// refused has the tries that claimed to have done nothing. They are only for a failure's report.
	refused []porcupine.Operation
}

func (h *history[S]) now() int64 { return int64(time.Since(h.began)) }

// answered records a call that was sent at a time, and has just been answered.
func (h *history[S]) answered(name string, do effect[S], sent int64, answer string) {
	h.add(porcupine.Operation{Metadata: name, Input: do, Call: sent, Output: answer, Return: h.now()})
}

// unanswered records a call whose outcome is unknown.
func (h *history[S]) unanswered(name string, do effect[S], sent int64) {
	h.add(porcupine.Operation{Metadata: name, Input: do, Call: sent, Return: never})
}

// possible records what is no call, and may happen at any time from then on.
func (h *history[S]) possible(name string, do effect[S], from int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, porcupine.Operation{Metadata: name, Input: do, Call: from, Return: never})
}

// refusal notes a try that claimed to have done nothing.
func (h *history[S]) refusal(name string, sent int64, code string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refused = append(h.refused, porcupine.Operation{Metadata: name, Call: sent, Output: "(not judged: " + code + ")", Return: h.now()})
}

func (h *history[S]) add(call porcupine.Operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, call)
	if call.Return == never {
		h.unknown++
	}
}

// crowded tells clients to wind up: each unknown outcome can double the search.
func (h *history[S]) crowded() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unknown >= 4
}

// check fails unless the history is linearizable.
func (h *history[S]) check() error {
	model := porcupine.Model{
		Init: func() any { return *new(S) },
		Step: func(state, input, output any) (bool, any) {
			next := state.(S)
			right := input.(effect[S])(&next)
			return output == nil || output == right, next
		},
	}
	switch porcupine.CheckOperationsTimeout(model, h.calls, time.Minute) {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return fmt.Errorf("no order of these calls explains their answers:\n%s", h)
	}
	return fmt.Errorf("a minute's search found no order that explains these calls:\n%s", h)
}

func (h *history[S]) String() string {
	var out strings.Builder
	fmt.Fprintln(&out, "from", h.began.Format(clock))
	calls := slices.Concat(h.calls, h.refused)
	slices.SortFunc(calls, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	for _, call := range calls {
		end, answer := "", any("outcome unknown")
		if call.Return != never {
			end, answer = fmt.Sprintf("%.2f", float64(call.Return)/1e6), call.Output
		}
		fmt.Fprintf(&out, "%9.2f %9s ms  %s: %s\n", float64(call.Call)/1e6, end, call.Metadata, answer)
	}
	return out.String()
}
