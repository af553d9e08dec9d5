package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
)

// drainTimeout is how long calls under way have to finish at shutdown.
const drainTimeout = 20 * time.Second

// modelDrainTime ends model calls soon enough for a worker that waits to be told.
const modelDrainTime = drainTimeout - time.Second/2

type listener struct {
	net.Listener
	server *http.Server
}

func (s *Server) listen(ctx context.Context, routes, metrics http.Handler) error {
	cfg := s.cfg
	var secure *tls.Config
	if cfg.TLSCert != "" {
		cert, err := loadCertificate(cfg.TLSCert, cfg.TLSKey, s.log)
		if err != nil {
			return fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		secure = &tls.Config{GetCertificate: cert.get, MinVersion: tls.VersionTLS12}
	}
	addr, err := s.listenOn(ctx, "--listen", cfg.Listen, routes, secure)
	if err != nil {
		return err
	}
	s.URL = "http://" + addr.String()
	if secure != nil {
		s.URL = "https://" + addr.String()
	}
	warnIfExposed(s.log, addr.IP, secure != nil)
	if cfg.MetricsListen == "" {
		return nil
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	addr, err = s.listenOn(ctx, "--metrics-listen", cfg.MetricsListen, mux, nil)
	if err == nil {
		s.log.Info().Str("metrics_url", "http://"+addr.String()+"/metrics").Msg("serving metrics")
	}
	return err
}

func warnIfExposed(log zerolog.Logger, ip net.IP, secure bool) {
	if !secure && !ip.IsLoopback() {
		log.Warn().Msg("listening beyond loopback without TLS, so keys and messages travel in clear: " +
			"give --tls-cert and --tls-key, or keep to a private network behind a proxy that has TLS")
	}
}

func (s *Server) listenOn(ctx context.Context, flag, addr string, handler http.Handler, secure *tls.Config) (*net.TCPAddr, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: choose another address", flag, err)
	}
	s.listeners = append(s.listeners, listener{Listener: l, server: &http.Server{
		Handler: handler, TLSConfig: secure, MaxHeaderBytes: 32 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 15 * time.Second, IdleTimeout: 2 * time.Minute,
		WriteTimeout: 3 * time.Minute, // past the longest wait; streams and large replies set their own
		ErrorLog:     stdlog.New(s.log.With().Str(zerolog.LevelFieldName, "warn").Logger(), "", 0),
	}})
	return l.Addr().(*net.TCPAddr), nil
}

// Run serves until ctx ends. It then drains: long polls answer at once, streams
// end, and calls under way finish. It closes the database last.
func (s *Server) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, background := range s.background {
		group.Go(func() error {
			background(ctx)
			return nil
		})
	}
	for _, l := range s.listeners {
		group.Go(l.serve)
		group.Go(func() error {
			<-ctx.Done()
			return s.drain(context.WithoutCancel(ctx), l.server)
		})
	}
	return errors.Join(group.Wait(), s.close())
}

func (l listener) serve() (err error) {
	if l.server.TLSConfig != nil {
		err = l.server.ServeTLS(l.Listener, "", "")
	} else {
		err = l.server.Serve(l.Listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) drain(ctx context.Context, server *http.Server) error {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	if server.Shutdown(ctx) == nil {
		return nil
	}
	s.log.Warn().Msg("closing connections that did not finish in time")
	return server.Close()
}
