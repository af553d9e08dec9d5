package api_test

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"

	. "github.com/runctl/runctl/internal/server/servertest"
)

// A leaseTap stands between replicas and their database, and notes the
// statements and error numbers that pass.
type leaseTap struct {
	mu      sync.Mutex
	queries []string
	errors  []uint16
}

// leaseTapInto makes the Env's replicas connect through a new tap.
func leaseTapInto(t *testing.T, env *Env) *leaseTap {
	t.Helper()
	cfg, err := mysql.ParseDSN(env.Config.Database.DB)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	tap, network, addr := &leaseTap{}, cfg.Net, cfg.Addr
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial(network, addr)
			if err != nil {
				t.Errorf("reach the database: %v", err)
				client.Close()
				continue
			}
			relays.Go(func() { tap.relay(server, client) })
			relays.Go(func() { tap.relay(client, server) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		relays.Wait()
	})
	cfg.Net, cfg.Addr = "tcp", listener.Addr().String()
	env.Config.Database.DB = cfg.FormatDSN()
	return tap
}

// relay copies packets: each is three bytes of length, a serial number and a body.
func (tap *leaseTap) relay(to, from net.Conn) {
	defer to.Close()
	const query, failure = 0x03, 0xff
	for {
		header := make([]byte, 4)
		if _, err := io.ReadFull(from, header); err != nil {
			return
		}
		body := make([]byte, binary.LittleEndian.Uint32(header)&0xffffff)
		if _, err := io.ReadFull(from, body); err != nil {
			return
		}
		tap.mu.Lock()
		switch {
		case len(body) < 3:
		case body[0] == query && header[3] == 0:
			tap.queries = append(tap.queries, string(body[1:]))
		case body[0] == failure:
			tap.errors = append(tap.errors, binary.LittleEndian.Uint16(body[1:]))
		}
		tap.mu.Unlock()
		if _, err := to.Write(append(header, body...)); err != nil {
			return
		}
	}
}

func (tap *leaseTap) statements() []string {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return slices.Clone(tap.queries)
}

func (tap *leaseTap) sawError(number uint16) bool {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return slices.Contains(tap.errors, number)
}
