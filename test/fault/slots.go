package fault

import "fmt"

// slotLimits has the limit of each scope.
var slotLimits = [2]int{2, 3}

// slots is the model of two scopes: the holder of each slot.
type slots [2][3]string

// acquire gives the name its own slot of each scope or else the lowest free one, or nothing.
func (s *slots) acquire(name string, scopes []int) string {
	next, status, got := *s, "200 ", ""
	for _, scope := range scopes {
		pick := -1
		for i, holder := range s[scope][:slotLimits[scope]] {
			if holder == name || (holder == "" && pick < 0) {
				pick = i
			}
		}
		if pick < 0 {
			return "slots_full"
		}
		if s[scope][pick] == "" {
			status = "201 "
		}
		next[scope][pick], got = name, fmt.Sprint(got, pick+1, " ")
	}
	*s = next
	return status + got
}

func (s *slots) release(name string, scope, slot int) string {
	if holder := s[scope][slot-1]; holder != "" && holder != name {
		return "lease_lost"
	}
	s[scope][slot-1] = ""
	return "204"
}

// slotRound races four clients for a slot of either scope, or of both.
func slotRound(rig *Rig, n uint64) error {
	r := newRound[slots](rig, n)
	r.race(5, func(c *client[slots], _ int) {
		scopes := [][]int{{0}, {1}, {0, 1}, {1, 0}}[c.rand.IntN(4)]
		var asked []obj
		for _, scope := range scopes {
			asked = append(asked, obj{"scope": fmt.Sprint(c.id, "-", scope), "limit": slotLimits[scope]})
		}
		got := c.do(call[slots]{
			name:    fmt.Sprint("acquire of scopes ", scopes),
			request: request{path: "/v1/slots/acquire", body: obj{"scopes": asked, "token": tokenOf(c.name), "ttl_seconds": leaseSeconds}},
			effect:  func(s *slots) string { return s.acquire(c.name, scopes) },
			detail: func(got reply) any {
				var list string
				for _, l := range got.Leases {
					list += fmt.Sprint(l.Slot, " ")
				}
				return list
			},
		})
		for i, l := range got.Leases {
			if c.rand.IntN(4) > 0 {
				c.do(call[slots]{
					name:    fmt.Sprintf("release slot %d of scope %d", l.Slot, scopes[i]),
					request: request{path: "/v1/leases/" + l.Name + "/release", body: obj{"token": tokenOf(c.name)}},
					effect:  func(s *slots) string { return s.release(c.name, scopes[i], l.Slot) },
				})
			}
		}
	})
	return r.verdict()
}
