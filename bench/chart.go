package main

import (
	"fmt"
	"strings"
)

// chart draws the throughputs as SVG bars, on one linear scale for each group.
func (r *report) chart() string {
	type bar struct{ label, trial string }
	groups := []struct {
		title string
		bars  []bar
	}{
		{"64 callers on 1,000 sessions", []bar{{"runctl", spreadOurs}, {"one bare UPDATE", spreadFloor}, {"etcd lock, put, unlock", spreadEtcd}, {"Redis, no owner check", spreadRedis}}},
		{"64 callers on one session", []bar{{"runctl", hotOurs}, {"one bare UPDATE", hotFloor}, {"etcd lock, put, unlock", hotEtcd}}},
		{"Whole jobs from 64 senders", []bar{{"runctl", jobsOurs}, {"River on PostgreSQL", jobsRiver}}},
		{"Lease acquire and release", []bar{{"runctl", leaseOurs}, {"etcd", leaseEtcd}}},
		{"With 1,000 stored runs", []bar{{"runctl, rows", storedRows}, {"runctl, agents-api", storedShared}, {"PHP's protocol", storedPHP}}},
	}
	const left, span, step = 190, 440, 24
	var body strings.Builder
	y := 20
	for _, group := range groups {
		var longest float64
		for _, b := range group.bars {
			if r.samples[b.trial] != nil {
				longest = max(longest, median(r.samples[b.trial], rate))
			}
		}
		if longest == 0 {
			continue
		}
		y += step / 2
		fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s <tspan font-weight="normal" fill="#57606a">(a second)</tspan></text>`+"\n", y, group.title)
		for _, b := range group.bars {
			y += step
			value, colour := median(r.samples[b.trial], rate), "#afb8c1"
			if strings.HasPrefix(b.label, "runctl") {
				colour = "#2271b1"
			}
			width := max(value/longest*span, 1)
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
				left-8, y, b.label, left, y-13, width, colour, left+width+6, y, grouped(value))
		}
		y += step
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="700" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">`+"\n"+
		`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n%s</svg>\n", y, body.String())
}
