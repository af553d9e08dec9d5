package chat

import "github.com/runctl/runctl/internal/run"

// Attach notes that a job's worker holds a connection open.
func (c *Change) Attach(r *run.Run, token, attachment string) error {
	if err := r.Attach(c.Now, token, attachment); err != nil {
		return err
	}
	c.update(r, nil)
	return nil
}

// Detach notes that the worker's side has closed that connection. It reports whether
// the job was still that worker's, and so is about to stall.
func (c *Change) Detach(r *run.Run, token, attachment string) bool {
	if !r.Detach(c.Now, token, attachment) {
		return false
	}
	c.update(r, nil)
	return true
}
