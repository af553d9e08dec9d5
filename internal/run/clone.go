package run

import "slices"

// Clone returns a run that can be changed without changing r. They share only raw JSON,
// which is never changed in place.
func (r *Run) Clone() Run {
	clone := *r
	clone.Writers = slices.Clone(r.Writers)
	if r.Job != nil {
		job := *r.Job
		job.Pause, job.Resumed = job.Pause.clone(), job.Resumed.clone()
		job.Calls, job.Handovers = slices.Clone(job.Calls), slices.Clone(job.Handovers)
		clone.Job = &job
	}
	return clone
}

func (p *Pause) clone() *Pause {
	if p == nil {
		return nil
	}
	return new(*p)
}
