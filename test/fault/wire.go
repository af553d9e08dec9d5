package fault

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
)

// A wire is a proxy between a replica and its database.
type wire struct {
	addr     string
	up, down *tap
}

func newWire(t testing.TB, upstream string) *wire {
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "database", "127.0.0.1:0", upstream)
	addTap := func(stream string) *tap {
		added, err := proxy.Toxics.AddToxicJson(strings.NewReader(`{"type":"tap","stream":"` + stream + `"}`))
		if err != nil {
			t.Fatal(err)
		}
		return added.Toxic.(*tap)
	}
	w := &wire{up: addTap("upstream"), down: addTap("downstream")}
	if err := proxy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Stop)
	w.addr = proxy.Listen
	return w
}

// A cut says at which packet of MySQL's protocol to close a connection.
type cut struct {
	at func(packet []byte) bool
	// deliver lets that packet through first.
	deliver bool
	made    atomic.Int64
}

func isCommit(packet []byte) bool { return bytes.HasSuffix(packet, []byte("COMMIT")) }

// isInsideTransaction matches the server's answer to a transaction's first trip,
// which starts with the OK to BEGIN.
func isInsideTransaction(answer []byte) bool {
	return isOK(answer) && answer[3] == 1 && inTransaction(answer)
}

// endsTransaction matches an answer that ends with the OK to a COMMIT, and to a ROLLBACK or SET.
func endsTransaction(answer []byte) bool {
	last := answer[max(len(answer)-11, 0):]
	return isOK(last) && last[0] == 7 && !inTransaction(last)
}

func isOK(packet []byte) bool { return len(packet) >= 11 && packet[4] == 0 }

// inTransaction reads the low byte of an OK's status, if the counts before it are small.
func inTransaction(ok []byte) bool { return ok[7]&1 == 1 }

// A tap is a toxic that can be changed while connections use it.
type tap struct {
	cut     atomic.Pointer[cut]
	latency atomic.Int64 // the most nanoseconds that a packet is held
}

func init() { toxics.Register("tap", new(tap)) }

// Pipe implements [toxics.Toxic]. It cuts at one in four of the packets that
// match, so that calls still get through.
func (t *tap) Pipe(stub *toxics.ToxicStub) {
	for chunk := range stub.Input {
		if stub.Closed() {
			continue
		}
		if most := t.latency.Load(); most > 0 {
			time.Sleep(rand.N(time.Duration(most))) // the latency is the fault
		}
		c := t.cut.Load()
		cutting := c != nil && c.at(chunk.Data) && rand.N(4) == 0
		if !cutting || c.deliver {
			stub.Output <- chunk
		}
		if cutting {
			stub.Close()
			c.made.Add(1)
		}
	}
	stub.Close()
}
