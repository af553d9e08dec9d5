package main

import (
	"bufio"
	"fmt"
	"slices"
	"time"
)

// homePause is the time between two loads of the home page.
const homePause = 50 * time.Millisecond

// visitors has 30 visitors, and then 200, ask a WordPress site at once.
func (l *lab) visitors(r *report) error {
	const quiet, loaded = "the home page, when all is quiet", "the home page, while those visitors are answered"
	wp, err := l.startWordPress("visitors")
	if err != nil {
		return err
	}
	defer wp.replica.stop()
	if err := wp.warmUp(); err != nil {
		return err
	}
	tokens := l.sized(answerSeconds * modelPace)
	few, lots := l.sized(30), l.sized(200)
	firstWord := func(n int) string { return fmt.Sprintf("the first word for each of %d visitors at once", n) }
	var firstEnds timer
	for range l.repeats {
		result, _, err := wp.askTogether(few, tokens)
		if err != nil {
			return err
		}
		r.add(firstWord(few), result)

		var firstEnd time.Duration
		busy, err := wp.homeDuring(func() (err error) {
			result, firstEnd, err = wp.askTogether(lots, tokens)
			return err
		})
		if err != nil {
			return err
		}
		calm, err := wp.homeDuring(func() error {
			time.Sleep(l.duration)
			return nil
		})
		if err != nil {
			return err
		}
		r.add(firstWord(lots), result)
		r.add(loaded, busy)
		r.add(quiet, calm)
		firstEnds = append(firstEnds, firstEnd)
	}
	lastWord := func(n int) float64 {
		return median(r.samples[firstWord(n)], func(s sample) float64 { return s.slowest.Seconds() })
	}
	r.within(fmt.Sprintf("the last of %d visitors' first word, in s", few), lastWord(few), float64(tokens)/modelPace/5)
	r.within(fmt.Sprintf("the last of %d visitors' first word, against the end of the first answer, in s", lots), lastWord(lots), firstEnds.summary(time.Second).p50.Seconds())
	r.atMost("the home page's p50 meanwhile, against its quiet one", loaded, quiet, 3)
	return nil
}

// warmUp has PHP compile its scripts, and the replica write the rows that a site has once.
func (wp *wordPress) warmUp() error {
	if err := wp.loadHome(new(timer)); err != nil {
		return err
	}
	_, _, err := wp.askTogether(2, 1)
	return err
}

// homeDuring loads the home page again and again while work runs.
func (wp *wordPress) homeDuring(work func() error) (sample, error) {
	began, done := time.Now(), make(chan error, 1)
	go func() { done <- work() }()
	var loads timer
	for {
		if err := wp.loadHome(&loads); err != nil {
			return sample{}, err
		}
		select {
		case err := <-done:
			return loads.summary(time.Since(began)), err
		case <-time.After(homePause):
		}
	}
}

// askTogether returns the times to so many visitors' first words, and to the end of the first answer.
func (wp *wordPress) askTogether(n, tokens int) (firstWords sample, firstEnd time.Duration, err error) {
	visitors := make([]*chatPage, n)
	for i := range visitors {
		visitors[i], err = wp.arrive()
		if err != nil {
			return sample{}, 0, err
		}
		defer visitors[i].leave()
	}
	began, firsts, ends := time.Now(), make(timer, n), make(timer, n)
	err = inParallel(n, func(i int) error {
		got, err := visitors[i].ask(wp.model.expect(tokens, modelPace))
		firsts[i], ends[i] = got.first.Sub(began), got.last.Sub(began)
		return err
	})
	firstWords = firsts.summary(time.Since(began))
	firstWords.memory = wp.replica.memory()
	return firstWords, slices.Min(ends), err
}

// A chatPage is a visitor with one session, whose stream is open.
type chatPage struct {
	path           string
	sender, reader *client
	lines          *bufio.Scanner
}

func (wp *wordPress) arrive() (*chatPage, error) {
	id := fmt.Sprint("v-", serial.Add(1))
	identity := fmt.Sprintf("Authorization: Bearer %s\r\nRunctl-Owner: audience:%s\r\n", apiKey, id)
	v := &chatPage{
		path:   "/v1/sessions/" + id,
		sender: &client{addr: wp.replica.addr, identity: identity},
		reader: &client{addr: wp.replica.addr, identity: identity},
	}
	_, err := v.sender.post(new(timer), "/v1/sessions", `{"session_id":"`+id+`"}`, 201)
	if err != nil {
		return nil, err
	}
	v.lines, err = v.reader.stream(v.path)
	return v, err
}

func (v *chatPage) ask(a *answer) (reading, error) {
	if _, err := v.sender.post(new(timer), v.path+"/messages", `{"without_run":true,"message":"`+a.prompt+`"}`, 202); err != nil {
		return reading{}, err
	}
	return a.read(v.lines)
}

func (v *chatPage) leave() {
	v.sender.close()
	v.reader.close()
}
