package limit

import "io"

// A Usage is what one call has taken of the limits. It is not safe for concurrent use.
type Usage struct {
	limiter *Limiter
	browser *browserCall // nil for an API key
	taken   [resources]int
	held    int // bytes in memory, the first SmallBody included
}

// Begin starts to account for a call. The caller must call [Usage.Release].
func (l *Limiter) Begin() *Usage { return &Usage{limiter: l} }

// A Browser is whom a browser token names.
type Browser struct {
	Site                      int64
	Owner, Workspace, Session string
}

// SetBrowser makes the call count against b's quotas too. It must come before anything is reserved.
func (u *Usage) SetBrowser(b Browser) { u.browser = u.limiter.quotas.begin(b) }

// ReserveCall counts the call among those that wait, or else among those at work.
func (u *Usage) ReserveCall(waits bool) error {
	if waits {
		return u.take(waiting, 1)
	}
	return u.take(working, 1)
}

// ReserveBytes accounts for n more bytes in memory.
func (u *Usage) ReserveBytes(n int) error {
	u.held += n
	if more := u.held - SmallBody - u.taken[memory]; more > 0 {
		return u.take(memory, more)
	}
	return nil
}

// ReserveTotal accounts for at least n bytes in all, so it can be repeated.
func (u *Usage) ReserveTotal(n int) error { return u.ReserveBytes(max(n-u.held, 0)) }

// ReleaseBytes gives back the bytes held.
func (u *Usage) ReleaseBytes() {
	u.giveBack(memory)
	u.held = 0
}

// Release gives back all that the call holds, and ends its turn.
func (u *Usage) Release() {
	for r := range resources {
		u.giveBack(r)
	}
	if u.browser != nil {
		u.browser.end()
	}
}

func (u *Usage) take(r resource, n int) error {
	if u.browser != nil {
		if err := u.browser.take(r, n); err != nil {
			return err
		}
	}
	if err := u.limiter.budgets[r].take(n); err != nil {
		if u.browser != nil {
			u.browser.give(r, n)
		}
		return err
	}
	u.taken[r] += n
	return nil
}

// giveBack returns all that the call has taken of a resource.
func (u *Usage) giveBack(r resource) {
	n := u.taken[r]
	if n == 0 {
		return
	}
	u.taken[r] = 0
	u.limiter.budgets[r].give(n)
	if u.browser != nil {
		u.browser.give(r, n)
	}
}

// Meter returns a reader that reserves r's bytes as they arrive, so that a sender who
// stalls holds only what it has sent.
func (u *Usage) Meter(r io.Reader) io.Reader { return &meteredReader{r: r, usage: u} }

type meteredReader struct {
	r     io.Reader
	usage *Usage
}

func (m *meteredReader) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	if refusal := m.usage.ReserveBytes(n); refusal != nil {
		return n, refusal
	}
	return n, err
}
