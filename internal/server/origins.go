package server

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/wordpress"
)

const (
	// originsAge is how old the list of the sites' origins may be when a page calls.
	originsAge     = 10 * time.Second
	originsTimeout = time.Second
)

// allowedOrigins returns the test of a browser's origin, or nil if none is allowed.
func allowedOrigins(ctx context.Context, cfg config.Config, install *wordpress.Install, log zerolog.Logger) func(context.Context, string) bool {
	if cfg.AllowsSiteOrigins() {
		sites := &siteOrigins{install: install, log: log, reads: rate.NewLimiter(rate.Every(originsAge), 1)}
		sites.read(ctx)
		return sites.has
	}
	if len(cfg.CORSOrigins) == 0 {
		return nil
	}
	return func(_ context.Context, origin string) bool {
		return slices.Contains(cfg.CORSOrigins, origin) || slices.Contains(cfg.CORSOrigins, "*")
	}
}

// siteOrigins are the origins of WordPress's own pages. Anyone may send any Origin, so
// the database is asked at a fixed rate, and never about a caller's text.
type siteOrigins struct {
	install *wordpress.Install
	log     zerolog.Logger
	reads   *rate.Limiter
	known   atomic.Pointer[map[string]bool]
}

func (s *siteOrigins) has(ctx context.Context, origin string) bool {
	if s.reads.Allow() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), originsTimeout)
		defer cancel()
		s.read(ctx)
	}
	known := s.known.Load()
	return known != nil && (*known)[origin]
}

// read keeps the last list if it fails, so that pages can read the errors of an outage.
func (s *siteOrigins) read(ctx context.Context) {
	addresses, err := s.install.Addresses(ctx)
	if err != nil {
		s.log.Warn().Err(err).Msg("could not read the sites' addresses, which say whose pages may call")
		return
	}
	known := make(map[string]bool, len(addresses))
	for _, address := range addresses {
		if origin, ok := config.OriginOf(address); ok {
			known[origin] = true
		}
	}
	s.known.Store(&known)
}
