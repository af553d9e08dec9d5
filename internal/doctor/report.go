package doctor

import (
	"fmt"
	"slices"
	"strings"
)

// A Level says how bad a finding is.
type Level string

// The levels. A fault stops the server, or fails some calls. A warning may be
// what the operator intends.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Fault   Level = "fault"
)

// maxListed bounds the findings of one check at one level.
const maxListed = 50

// A Finding is one thing that a check saw. It never has a row's contents.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	// Fix is empty only for [OK]. Its JSON name is the one that was released.
	Fix string `json:"mend,omitzero"`
	// Site and Row are set if the finding is about one row.
	Site int64  `json:"site,omitzero"`
	Row  string `json:"row,omitzero"`
}

// A Report is the findings of an examination, in the order of the checks.
type Report struct {
	// Faults and Warnings also count the findings that were too many to list.
	Faults   int       `json:"faults"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`

	counts map[countKey]int
}

type countKey struct {
	check string
	level Level
}

func (r *Report) add(f Finding) {
	switch f.Level {
	case Fault:
		r.Faults++
	case Warning:
		r.Warnings++
	}
	if r.counts == nil {
		r.counts = map[countKey]int{}
	}
	key := countKey{f.Check, f.Level}
	r.counts[key]++
	if r.counts[key] <= maxListed {
		r.Findings = append(r.Findings, f)
	}
}

func (r *Report) warn(check, detail, fix string) {
	r.add(Finding{Check: check, Level: Warning, Detail: detail, Fix: fix})
}

func (r *Report) fault(check, detail, fix string) {
	r.add(Finding{Check: check, Level: Fault, Detail: detail, Fix: fix})
}

// pass records what a check saw, unless it has found something wrong.
func (r *Report) pass(check, format string, args ...any) {
	if r.counts[countKey{check, Fault}]+r.counts[countKey{check, Warning}] == 0 {
		r.add(Finding{Check: check, Level: OK, Detail: fmt.Sprintf(format, args...)})
	}
}

// finish says what was left out, and puts the findings in order.
func (r *Report) finish() {
	for _, check := range checks {
		for _, level := range []Level{Fault, Warning} {
			if more := r.counts[countKey{check, level}] - maxListed; more > 0 {
				r.Findings = append(r.Findings, Finding{
					Check: check, Level: level, Detail: fmt.Sprintf("and %d more", more), Fix: "fix those above, then run doctor again",
				})
			}
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return slices.Index(checks, a.Check) - slices.Index(checks, b.Check)
	})
}

// String is the report for a person to read.
func (r *Report) String() string {
	var text strings.Builder
	for _, f := range r.Findings {
		level := string(f.Level)
		if f.Level == Fault {
			level = "FAULT"
		}
		fmt.Fprintf(&text, "%-8s %-11s %s\n", level, f.Check, f.Detail)
		if f.Fix != "" {
			fmt.Fprintf(&text, "%20s fix: %s\n", "", f.Fix)
		}
	}
	fmt.Fprintf(&text, "\n%s, %s\n", count(r.Faults, "fault"), count(r.Warnings, "warning"))
	return text.String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func size(bytes int) string {
	switch {
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	case bytes >= 1<<10:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return count(bytes, "byte")
}
