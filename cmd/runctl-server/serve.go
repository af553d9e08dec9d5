package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"

	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/server"
)

type serveCommand struct {
	Config   config.Config `embed:""`
	LogLevel string        `default:"info" enum:"debug,info,warn,error" help:"The lowest level that is logged: debug, info (each request), warn or error."`
}

func (c *serveCommand) Run(ctx context.Context) error {
	paceGC()
	log, err := newLogger(c.LogLevel)
	if err != nil {
		return err
	}
	srv, err := server.New(ctx, c.Config, version(), log)
	if err != nil {
		return err
	}
	if srv.KeyFile != "" {
		fmt.Print(welcome(srv))
	}
	if err := srv.Run(ctx); err != nil {
		return err
	}
	log.Info().Msg("stopped")
	return nil
}

// newLogger writes to standard error: for a person on a terminal, else as JSON.
func newLogger(level string) (zerolog.Logger, error) {
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	log := zerolog.New(os.Stderr)
	if isatty.IsTerminal(os.Stderr.Fd()) {
		log = zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly})
	}
	least, err := zerolog.ParseLevel(level)
	return log.Level(least).With().Timestamp().Logger(), err
}

// firstCalls are for a shell, given the key's file and the server's URL. They work again
// when they are pasted twice, and beside the README's, whose session and owner they share.
const firstCalls = `In another terminal, send a message, answer it as a worker would, and read the answer:

  api() { curl -sS -H "Authorization: Bearer $(cat %s)" -H 'Runctl-Owner: user:2' "%s/v1/$@"; }
  api sessions -d session_id=demo
  api sessions/demo/messages -d message=hello -d without_run=true
  JOB=$(api jobs/take -X POST)
  RUN=$(echo "$JOB" | grep -Eo 'run_[0-9a-f]+') TOKEN=$(echo "$JOB" | grep -Eo 'claim_[0-9a-f]+')
  api runs/$RUN/events -d claim_token=$TOKEN -d type=delta -d 'message=Hi there'
  api runs/$RUN/finish -d claim_token=$TOKEN
  api runs/$RUN/events

`

// welcome tells a newcomer where the key is, and gives calls to paste.
func welcome(srv *server.Server) string {
	text := fmt.Sprintf("\nrunctl is serving on %[1]s, with its API reference at %[1]s/docs\nThe API key is in %s\n\n", srv.URL, srv.KeyFile)
	if srv.Source != "builtin" {
		return text
	}
	return text + fmt.Sprintf(firstCalls, "'"+strings.ReplaceAll(srv.KeyFile, "'", `'\''`)+"'", srv.URL)
}
