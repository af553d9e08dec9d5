package config

import (
	"errors"
	"net/url"
	"strings"
)

const (
	wordPressWakeURL = "{home}/?rest_route=/runctl/v1/wake"
	maxWakeLimit     = 1000
)

// Wake is the settings of wakes. Its tags are the command line's.
type Wake struct {
	URL     string `name:"wake-url" placeholder:"URL" help:"Ask this URL for a worker whenever a message waits. {site} is the site's id and {home} its address; \"wordpress\" is the plugin's route."`
	Limit   int    `name:"wake-limit" default:"2" help:"Woken jobs at once, across all sites and replicas."`
	Connect string `name:"wake-connect" placeholder:"HOST:PORT" help:"Send wakes to this address, with the URL's own host name, for a site behind a CDN."`
}

// Check spells out a URL that was given by name, and reports the first setting that is wrong.
func (w *Wake) Check() error {
	w.URL = strings.TrimSpace(w.URL)
	if strings.EqualFold(w.URL, "wordpress") {
		w.URL = wordPressWakeURL
	}
	sample := strings.NewReplacer("{site}", "1", "{home}", "https://example.com").Replace(w.URL)
	target, err := url.Parse(sample)
	switch {
	case w.Limit < 1 || w.Limit > maxWakeLimit:
		return errors.New("--wake-limit must be from 1 to 1000")
	case w.URL == "" && w.Connect != "":
		return errors.New("--wake-connect goes with --wake-url: give both or neither")
	case w.URL == "":
		return nil
	case strings.ContainsAny(sample, "{}"):
		return errors.New("--wake-url knows only the placeholders {site} and {home}")
	case err != nil || target.Host == "" || (target.Scheme != "http" && target.Scheme != "https"):
		return errors.New("--wake-url must be wordpress, or a URL that begins with http://, https:// or {home}")
	case w.Connect != "" && !isHostPort(w.Connect):
		return errors.New("--wake-connect must be host:port, such as 127.0.0.1:443")
	}
	return nil
}

// Permits is the limit, or 0 if no wakes are sent.
func (w Wake) Permits() int {
	if w.URL == "" {
		return 0
	}
	return w.Limit
}
