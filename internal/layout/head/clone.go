package head

import (
	"maps"
	"slices"
)

// Clone returns a head that can be changed without changing h. They share only raw JSON,
// which is never changed in place.
func (h *Head) Clone() *Head {
	clone := *h
	clone.Owners = make([]*OwnerState, len(h.Owners))
	for i, o := range h.Owners {
		clone.Owners[i] = o.clone()
	}
	return &clone
}

func (o *OwnerState) clone() *OwnerState {
	clone := *o
	clone.Saved = o.Clone()
	clone.Sent, clone.Notes = slices.Clone(o.Sent), maps.Clone(o.Notes)
	clone.Queue = o.Queue.clone()
	clone.RecentRuns = slices.Clone(o.RecentRuns)
	return &clone
}

func (q Queue) clone() Queue {
	q.Slots, q.Spans = slices.Clone(q.Slots), slices.Clone(q.Spans)
	q.Inline, q.Sites = maps.Clone(q.Inline), maps.Clone(q.Sites)
	return q
}
