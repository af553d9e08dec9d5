package run

import "slices"

// maxStoredCount is far above any count that a run reaches. It keeps a damaged one from
// overflowing, or from naming endless rows.
const maxStoredCount = 1 << 24

func isCount(n int) bool { return n >= 0 && n < maxStoredCount }

// Valid reports whether a stored run that has not been erased is whole.
func (r *Run) Valid() bool {
	named := r.ID != "" && r.SessionID != "" && r.Log != ""
	counted := isCount(r.Events) && isCount(r.TTLSeconds) && !slices.ContainsFunc(r.Writers, func(w Writer) bool { return !w.Within(r.Events) })
	return named && counted && r.Status.Known() && !r.UpdatedAt.IsZero() && (r.Job == nil || r.Job.valid(r.Status))
}

func (j *Job) valid(status Status) bool {
	needsPause := status.Paused() || status == Queued
	return j.MessageID != "" && j.Attempt > 0 && (j.Pause != nil || !needsPause)
}

// Within reports whether the writer's latest event is in a log of that length.
func (w Writer) Within(length int) bool {
	return w.Number >= 0 && w.Position >= 0 && w.Position < length
}
