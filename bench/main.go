// Command bench measures the real runctl-server beside what people would use
// in its place, in one run on loopback, and verifies that nothing was lost.
// docs/performance.md explains the method. Run it with make bench.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"
)

type options struct {
	repeats       int
	duration      time.Duration
	storedRuns    int
	sweepInterval time.Duration
}

func main() {
	var opts options
	flag.IntVar(&opts.repeats, "repeats", 3, "how many times each trial is run")
	flag.DurationVar(&opts.duration, "duration", 3*time.Second, "how long a loaded trial lasts")
	flag.IntVar(&opts.storedRuns, "stored-runs", 1_000_000, "how many runs, and how many idle sessions, the large database holds")
	flag.DurationVar(&opts.sweepInterval, "sweep-interval", time.Second, "the time between a replica's sweeps")
	only := flag.String("only", "throughput,jobs,wakes,distance,sites,tokens,bystander,idle,php,depth,streams,scale", "the parts to run")
	chart := flag.String("chart", "", "write an SVG chart to this file")
	flag.Parse()
	debug.SetGCPercent(400) // leave the cores to the servers

	if err := run(opts, strings.Split(*only, ","), *chart); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(opts options, parts []string, chart string) error {
	known := map[string]func(*lab, *report) error{
		"throughput": (*lab).throughput, "php": (*lab).besidePHP, "depth": (*lab).depth, "streams": (*lab).streams, "scale": (*lab).scale,
		"distance": (*lab).distance, "sites": (*lab).manySites, "tokens": (*lab).tokens, "bystander": (*lab).bystander, "idle": (*lab).idleSites,
		"jobs": (*lab).jobs, "wakes": (*lab).wakes,
	}
	for _, part := range parts {
		if known[part] == nil {
			return fmt.Errorf("-only: there is no part %q", part)
		}
	}
	// An interrupt reaches the servers too. The call that then fails ends the
	// run, and the lab is cleared away.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT)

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
	for _, part := range parts {
		if err := known[part](l, r); err != nil {
			return err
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
