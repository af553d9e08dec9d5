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

// welcome tells a newcomer where the key is, and gives calls to paste. Each
// line stands alone, and they work again when pasted twice.
func welcome(srv *server.Server) string {
	text := fmt.Sprintf("\nrunctl is serving on %[1]s, with its API reference at %[1]s/docs\nThe API key is in %s\n\n", srv.URL, srv.KeyFile)
	if srv.Source != "builtin" {
		return text
	}
	text += "In another terminal, create a session, start a run, queue a message and claim it:\n\n"
	keyFile := "'" + strings.ReplaceAll(srv.KeyFile, "'", `'\''`) + "'"
	for _, call := range [][2]string{
		{"sessions", `{"session_id":"demo"}`},
		{"runs", `{"session_id":"demo"}`},
		{"sessions/demo/messages", `{"message":"hello"}`},
		{"sessions/demo/claim", `{}`},
	} {
		text += fmt.Sprintf(`curl -sS -H "Authorization: Bearer $(cat %s)" -H 'Runctl-Owner: user:1' -d '%s' '%s/v1/%s'`+"\n", keyFile, call[1], srv.URL, call[0])
	}
	return text + "\n"
}
