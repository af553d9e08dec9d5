// Package config holds runctl's settings, and validates them once, at the start.
// An error names the setting and says how to fix it. It never shows a password or a key.
package config

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/runctl/runctl/internal/layout"
)

// Config is the settings of a server. Its tags are the command line's.
type Config struct {
	Listen   string   `default:"127.0.0.1:8420" placeholder:"ADDR" help:"Address to serve on (default ${default})."`
	Database Database `embed:""`

	CreateTable    bool   `help:"On MySQL without WordPress, create the standard options table."`
	Sessions       string `placeholder:"SOURCE" help:"Where to look up a session's owner: posts, table, builtin, none, or a callback URL. Default: what the database shows."`
	CallbackSecret string `placeholder:"SECRET" help:"Secret that signs requests to the callback URL."`
	Layout         string `placeholder:"NAME" help:"rows or agents-api. Default: as recorded at first start, else rows."`
	AdoptPHPRuns   bool   `name:"adopt-php-runs" help:"On the agents-api layout, stall and prune the runs that PHP started too."`
	AllowUnowned   bool   `help:"Accept calls that name no owner, for site-local legacy runs."`

	APIKey      []string `name:"api-key" placeholder:"KEY" help:"API key of 16+ characters. Give several to rotate; the first signs browser tokens."`
	APIKeyFile  []string `name:"api-key-file" sep:"none" placeholder:"FILE" help:"File with one API key on each line."`
	CORSOrigins []string `name:"cors-origin" placeholder:"ORIGIN" help:"Browser origin that may call, such as https://example.com. Default: with --wake-url wordpress, the sites' own."`

	Retention     time.Duration `default:"168h" help:"How long finished runs, their ids, and idle sessions are kept."`
	SweepInterval time.Duration `placeholder:"DURATION" help:"Time between sweeps. Default: 5m, or half of --retention if that is less."`
	MaxInFlight   int           `default:"1024" help:"Calls in progress at once. Past it, 429."`
	MaxWaiters    int           `default:"20000" help:"Long polls and event streams at once. Past it, 429."`
	BrowserSends  *int          `placeholder:"N" help:"Messages that one owner's browsers may send in a minute. Past it, 429. Default: 60 with --wake-url, else 0, which is no limit."`

	MaxAttempts int  `default:"3" help:"Jobs that may fail or stall before their message is failed."`
	Wake        Wake `embed:""`

	ModelOrigins  []string `name:"model-origin" placeholder:"ORIGIN" help:"A further origin that model calls may go to, such as http://127.0.0.1:11434."`
	MaxModelCalls int      `default:"1000" help:"Model calls under way at once. Past it, 429."`
	// ModelDrainTime, if set, is how long a drain waits for model calls. It is for tests.
	ModelDrainTime time.Duration `kong:"-"`

	TLSCert       string `name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain, which is read again when it changes."`
	TLSKey        string `name:"tls-key" placeholder:"FILE" help:"The certificate's PEM private key."`
	MetricsListen string `placeholder:"ADDR" help:"Serve /metrics on this address, and not on --listen."`
}

const (
	defaultSweepInterval = 5 * time.Minute
	defaultBrowserSends  = 60
)

// SendLimit returns how many sends an owner's browsers have in a minute, or 0 for no limit.
func (c *Config) SendLimit() int {
	switch {
	case c.BrowserSends != nil:
		return *c.BrowserSends
	case c.Wake.URL != "": // each send then costs a model call
		return defaultBrowserSends
	}
	return 0
}

// AllowsSiteOrigins reports whether the pages of WordPress's own sites may call, in place
// of a list of origins.
func (c *Config) AllowsSiteOrigins() bool {
	return len(c.CORSOrigins) == 0 && c.Wake.URL == wordPressWakeURL
}

// Check fills in the defaults that depend on other settings, and reports the first
// setting that is wrong. [Database.Resolve] and [Config.LoadKeys] check their own.
func (c *Config) Check() error {
	switch {
	case !isHostPort(c.Listen):
		return errors.New("--listen must be host:port, such as 127.0.0.1:8420")
	case c.MetricsListen != "" && !isHostPort(c.MetricsListen):
		return errors.New("--metrics-listen must be host:port, such as 127.0.0.1:8420")
	case c.Retention < time.Second:
		return errors.New("--retention must be at least 1s")
	case c.SweepInterval < 0:
		return errors.New("--sweep-interval must be positive")
	case c.MaxInFlight < 1, c.MaxWaiters < 1:
		return errors.New("--max-in-flight and --max-waiters must be at least 1")
	case c.MaxModelCalls < 1:
		return errors.New("--max-model-calls must be at least 1")
	case c.MaxAttempts < 1:
		return errors.New("--max-attempts must be at least 1")
	case c.SendLimit() < 0:
		return errors.New("--browser-sends must be positive, or 0 for no limit")
	case c.Layout != "" && c.Layout != layout.RowsName && c.Layout != layout.AgentsAPIName:
		return errors.New("--layout must be rows or agents-api")
	case c.CreateTable && c.Database.WPConfig != "":
		return errors.New("--create-table is for a database without WordPress, so it cannot go with --wp-config: drop it")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together: give both or neither")
	}
	if c.SweepInterval == 0 {
		c.SweepInterval = min(defaultSweepInterval, c.Retention/2)
	}
	origins := make([]string, len(c.CORSOrigins))
	for i, origin := range c.CORSOrigins {
		var ok bool
		origins[i], ok = cleanOrigin(origin)
		if !ok {
			return fmt.Errorf("--cors-origin %q must be a scheme and a host with no path, such as https://example.com, or *", origin)
		}
	}
	c.CORSOrigins = origins
	if err := c.cleanModelOrigins(); err != nil {
		return err
	}
	return c.Wake.Check()
}

func isHostPort(addr string) bool {
	_, _, err := net.SplitHostPort(addr)
	return err == nil
}
