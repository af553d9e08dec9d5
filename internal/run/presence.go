package run

import "time"

// DetachGrace is how long a job outlives its worker's connection. A worker that is
// alive after all has that long to call.
const DetachGrace = 5 * time.Second

// Attach notes the connection that a job's worker holds open, in place of any earlier one.
// Like any call of the worker's, it renews the deadline.
func (r *Run) Attach(now time.Time, token, attachment string) error {
	if err := r.CheckJobWorker(token); err != nil {
		return err
	}
	r.Job.Attachment = attachment
	r.renew(now, 0)
	return nil
}

// Detach brings the deadline near, because the worker's side has closed a connection. It
// reports false, and changes nothing, if the worker has attached again or no longer has the job.
func (r *Run) Detach(now time.Time, token, attachment string) bool {
	if r.Job == nil || r.Job.Attachment != attachment || r.CheckWorker(token) != nil {
		return false
	}
	r.Job.Attachment = ""
	r.ExpireSoon(now)
	return true
}

// ExpireSoon brings the deadline within [DetachGrace].
func (r *Run) ExpireSoon(now time.Time) {
	if soon := now.Add(DetachGrace); soon.Before(r.Deadline) {
		r.Deadline = soon
	}
}
