package main

// serveRelease starts the binary that -release names, on a new site of its own.
func (l *lab) serveRelease(name string) (*process, error) {
	s, err := l.newSite(name+"_release", sessions)
	if err != nil {
		return nil, err
	}
	s.binary = l.release
	replica, err := s.serve("rows")
	if err != nil {
		return nil, err
	}
	return replica, openEverySession(replica)
}

func onRelease(trial string) string { return "the release: " + trial }
