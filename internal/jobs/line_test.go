package jobs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/layout/due"
)

// A site stands for the index, and one replica that takes from it.
type site struct {
	*line
	now     time.Time
	entries []due.Entry
	sent    int
	// read counts the entries that were read behind the front.
	read int
}

func newSite() *site { return &site{line: newLine(), now: time.Unix(2e9, 0)} }

func (s *site) sendAt(at time.Time, owner string) {
	s.sent++
	e := due.Parse(fmt.Sprintf("%s_%8s%016x", due.NameAt(1, at), owner, 1<<60+s.sent))
	i, _ := slices.BinarySearchFunc(s.entries, e.Name, compareName)
	s.entries = slices.Insert(s.entries, i, e)
}

func compareName(e due.Entry, name string) int { return strings.Compare(e.Name, name) }

func (s *site) send(owner string, n int) {
	for range n {
		s.now = s.now.Add(10 * time.Millisecond)
		s.sendAt(s.now, owner)
	}
}

func (s *site) after(name string, n int) due.Page {
	i, found := slices.BinarySearchFunc(s.entries, name, compareName)
	if found {
		i++
	}
	page := slices.Clone(s.entries[i:min(i+n, len(s.entries))])
	return due.Page{Now: s.now, Ready: page, Full: len(page) == n}
}

func (s *site) gone(e due.Entry) bool {
	_, found := slices.BinarySearchFunc(s.entries, e.Name, compareName)
	return !found
}

// take returns the owners of the next n jobs, which begin 200 ms apart.
func (s *site) take(n int) (owners string) {
	for range n {
		s.now = s.now.Add(200 * time.Millisecond)
		front := s.after("", 1+spareEntries)
		s.advance(front, s.gone)
		if s.wantsPage(1) {
			page := s.after(s.readTo, pageBehind)
			s.read += len(page.Ready)
			s.add(page)
		}
		next := s.order(s.now, append(front.Due(), s.behind...), nil)[0]
		s.serve(s.now, next)
		s.entries = slices.DeleteFunc(s.entries, func(e due.Entry) bool { return e.Name == next.Name })
		owners += strings.TrimSpace(next.Owner)
	}
	return owners
}

func TestAnOwnerIsFoundBetweenAndBehindBacklogs(t *testing.T) {
	t.Parallel()
	s := newSite()
	s.send("a", 2000)
	s.send("x", 1)
	s.send("b", 2000)
	s.send("y", 1)
	s.send("a", 400)
	if got := s.take(10); !strings.Contains(got, "x") || !strings.Contains(got, "y") || !strings.Contains(got, "b") {
		t.Errorf("the jobs went to %s", got)
	}
}

func TestAnEntryThatCommitsLateIsFound(t *testing.T) {
	t.Parallel()
	s := newSite()
	s.send("a", 400)
	late := s.now.Add(-100 * time.Millisecond)
	s.take(1)
	s.sendAt(late, "x")
	if got := s.take(10); !strings.Contains(got, "x") {
		t.Errorf("the jobs went to %s", got)
	}
}

func TestNewOwnersDoNotStarveOneWhoWasServed(t *testing.T) {
	t.Parallel()
	s := newSite()
	s.send("a", 2)
	var got string
	for i := range 6 {
		s.send(fmt.Sprint(i), 1)
		got += s.take(1)
	}
	if want := "a0a123"; got != want {
		t.Errorf("the jobs went to %s, want %s", got, want)
	}
}

func TestADrainReadsEachEntryAboutOnce(t *testing.T) {
	t.Parallel()
	s := newSite()
	s.send("a", 3000)
	s.take(3000)
	if s.read > 2*3000 {
		t.Errorf("it read %d entries", s.read)
	}
}

func TestALineIsBounded(t *testing.T) {
	t.Parallel()
	s := newSite()
	for i := range maxServed + 500 {
		s.send(fmt.Sprint(i), 1)
	}
	s.take(maxServed + 1)
	if len(s.behind) > maxBehind || len(s.servedAt) > maxServed || s.read > 10*s.sent {
		t.Errorf("it has %d entries and %d owners, and read %d", len(s.behind), len(s.servedAt), s.read)
	}
}
