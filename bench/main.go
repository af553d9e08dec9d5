// Command bench measures the real runctl-server beside what people would use
// in its place, in one run on loopback, and verifies that nothing was lost.
// docs/performance.md explains the method. Run it with make bench.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	repeats       int
	duration      time.Duration
	storedRuns    int
	sweepInterval time.Duration
	release       string
	divisor       int
}

// sized returns a size that -divide has made smaller.
func (o options) sized(n int) int { return max(n/o.divisor, 1) }

// A part is what -only can name.
type part struct {
	name string
	run  func(*lab, *report) error
}

var parts = []part{
	{"throughput", (*lab).throughput},
	{"jobs", (*lab).jobs},
	{"appends", (*lab).appends},
	{"drain", (*lab).drain},
	{"wakes", (*lab).wakes},
	{"visitors", (*lab).visitors},
	{"calls", (*lab).modelCalls},
	{"binlog", (*lab).binlog},
	{"distance", (*lab).distance},
	{"sites", (*lab).manySites},
	{"tokens", (*lab).tokens},
	{"bystander", (*lab).bystander},
	{"idle", (*lab).idleSites},
	{"php", (*lab).besidePHP},
	{"depth", (*lab).depth},
	{"streams", (*lab).streams},
	{"scale", (*lab).scale},
}

// choose returns the parts that a list names, or all of them if it is empty.
func choose(list string) (chosen []part, _ error) {
	if list == "" {
		return parts, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(parts, func(p part) bool { return p.name == name })
		if i < 0 {
			return nil, fmt.Errorf("-only: there is no part %q", name)
		}
		chosen = append(chosen, parts[i])
	}
	return chosen, nil
}

func main() {
	var opts options
	flag.IntVar(&opts.repeats, "repeats", 3, "how many times each trial is run")
	flag.DurationVar(&opts.duration, "duration", 3*time.Second, "how long a loaded trial lasts")
	flag.IntVar(&opts.storedRuns, "stored-runs", 1_000_000, "how many runs, and how many idle sessions, the large database holds")
	flag.DurationVar(&opts.sweepInterval, "sweep-interval", time.Second, "the time between a replica's sweeps")
	flag.StringVar(&opts.release, "release", "", "the absolute path of an earlier runctl-server, to run beside this one in throughput, jobs and appends")
	flag.IntVar(&opts.divisor, "divide", 1, "divide the sizes in appends, drain, visitors, calls and binlog, to try the benchmark itself")
	only := flag.String("only", "", "the parts to run, with commas between; docs/performance.md lists them")
	chart := flag.String("chart", "", "write an SVG chart to this file")
	flag.Parse()
	debug.SetGCPercent(400) // leave the cores to the servers

	if err := run(opts, *only, *chart); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(opts options, only, chart string) error {
	chosen, err := choose(only)
	if err != nil {
		return err
	}
	if min(opts.repeats, opts.divisor) < 1 {
		return errors.New("-repeats and -divide must be at least 1")
	}
	// An interrupt reaches the servers too. The call that then fails ends the
	// run, and the lab is cleared away. A closed pipe must not skip that either.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGPIPE)

	l, err := newLab(opts)
	defer l.close()
	if err != nil {
		return err
	}
	fsync, err := l.fsyncCost()
	if err != nil {
		return err
	}
	r := &report{samples: map[string][]sample{}}
	for _, p := range chosen {
		if err := p.run(l, r); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	fmt.Printf("%d cores, %s/%s, %s. An fsync takes %s. Medians of %d repeats; nothing was lost or repeated.\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), millis(fsync), opts.repeats)
	r.print(os.Stdout)
	if chart == "" {
		return nil
	}
	return os.WriteFile(chart, []byte(r.chart()), 0o644)
}
