package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"
)

// A report is the samples of a run, and the targets judged by them.
type report struct {
	names   []string
	samples map[string][]sample
	targets []target
}

type target struct {
	measure, result, goal string
	met                   bool
}

func (r *report) add(name string, s sample) {
	if r.samples[name] == nil {
		r.names = append(r.names, name)
	}
	r.samples[name] = append(r.samples[name], s)
}

// median returns the middle of what pick takes from a trial's repeats.
func median[T cmp.Ordered](samples []sample, pick func(sample) T) T {
	values := make([]T, len(samples))
	for i, s := range samples {
		values[i] = pick(s)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func rate(s sample) float64 { return s.rate }
func p50(s sample) float64  { return s.p50.Seconds() }

func p99Millis(s sample) float64 { return s.p99.Seconds() * 1e3 }

// ratio compares two trials repeat by repeat, and returns the median, with the
// range in its text.
func (r *report) ratio(ours, theirs string, pick func(sample) float64) (float64, string) {
	ratios := make([]float64, len(r.samples[ours]))
	for i := range ratios {
		ratios[i] = pick(r.samples[ours][i]) / pick(r.samples[theirs][i])
	}
	slices.Sort(ratios)
	mid := ratios[len(ratios)/2]
	return mid, fmt.Sprintf("%.3g× (%.3g to %.3g)", mid, ratios[0], ratios[len(ratios)-1])
}

// atLeast judges a ratio of throughputs.
func (r *report) atLeast(measure, ours, theirs string, goal float64) {
	ratio, text := r.ratio(ours, theirs, rate)
	r.targets = append(r.targets, target{measure: measure, result: text, goal: fmt.Sprintf("at least %g×", goal), met: ratio >= goal})
}

// atMost judges a ratio of median latencies.
func (r *report) atMost(measure, ours, theirs string, goal float64) {
	r.atMostBy(p50, measure, ours, theirs, goal)
}

// atMostBy judges a ratio of what pick takes from the samples.
func (r *report) atMostBy(pick func(sample) float64, measure, ours, theirs string, goal float64) {
	ratio, text := r.ratio(ours, theirs, pick)
	r.targets = append(r.targets, target{measure: measure, result: text, goal: fmt.Sprintf("at most %g×", goal), met: ratio <= goal})
}

// within judges a plain figure.
func (r *report) within(measure string, value, limit float64) {
	r.targets = append(r.targets, target{measure: measure, result: rounded(value), goal: "at most " + rounded(limit), met: value <= limit})
}

// print writes Markdown tables.
func (r *report) print(w io.Writer) {
	fmt.Fprint(w, "\n| workload | calls/s | p50 | p99 | peak memory |\n| --- | ---: | ---: | ---: | ---: |\n")
	for _, name := range r.names {
		samples, memory := r.samples[name], ""
		if peak := samples[len(samples)-1].memory; peak > 0 {
			memory = fmt.Sprintf("%d MB", peak/1e6)
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s |\n", name, grouped(median(samples, rate)),
			millis(median(samples, func(s sample) time.Duration { return s.p50 })),
			millis(median(samples, func(s sample) time.Duration { return s.p99 })), memory)
	}
	fmt.Fprint(w, "\n| CPU for each call, in µs | runctl | MariaDB | the callers |\n| --- | ---: | ---: | ---: |\n")
	for _, name := range r.names {
		if samples := r.samples[name]; samples[0].cpu != nil {
			cpu := func(i int) int64 { return median(samples, func(s sample) int64 { return s.cpu[i].Microseconds() }) }
			fmt.Fprintf(w, "| %s | %d | %d | %d |\n", name, cpu(0), cpu(1), cpu(2))
		}
	}
	fmt.Fprint(w, "\n| measure | result | target | met |\n| --- | --- | --- | --- |\n")
	for _, t := range r.targets {
		fmt.Fprintf(w, "| %s | %s | %s | %s |\n", t.measure, t.result, t.goal, map[bool]string{true: "yes", false: "**no**"}[t.met])
	}
}

func millis(d time.Duration) string {
	if d >= time.Second {
		return grouped(d.Seconds()*1e3) + " ms"
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1e3)
}

// rounded keeps three digits of a small number.
func rounded(n float64) string {
	if n >= 100 {
		return grouped(n)
	}
	return fmt.Sprintf("%.3g", n)
}

// grouped rounds a number, and puts commas in it.
func grouped(n float64) string {
	text := strconv.FormatFloat(n, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
