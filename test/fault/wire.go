package fault

import (
	"bytes"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A wire is a proxy between a replica and its database.
type wire struct {
	addr     string
	up, down *tap
}

func newWire(t testing.TB, network, database string) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	w := &wire{addr: listener.Addr().String(), up: new(tap), down: new(tap)}
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { w.relay(near, network, database) })
		}
	})
	t.Cleanup(func() { // which runs after the replica has been killed
		_ = listener.Close()
		relays.Wait()
	})
	return w
}

// relay joins a connection to the database, until either side closes or a tap cuts it.
func (w *wire) relay(near net.Conn, network, database string) {
	defer near.Close()
	far, err := net.Dial(network, database)
	if err != nil {
		return
	}
	var requests sync.WaitGroup
	requests.Go(func() { w.up.pass(near, far) })
	w.down.pass(far, near)
	requests.Wait()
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

// A tap is one direction of a wire. It can be changed while connections use it.
type tap struct {
	cut     atomic.Pointer[cut]
	latency atomic.Int64 // the most nanoseconds that a packet is held
}

// pass copies packets, and then closes both sides. It cuts at one in four of the packets
// that match, so that calls still get through.
func (t *tap) pass(from, to net.Conn) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if most := t.latency.Load(); most > 0 {
			time.Sleep(rand.N(time.Duration(most))) // the latency is the fault
		}
		c := t.cut.Load()
		cutting := c != nil && c.at(buffer[:n]) && rand.N(4) == 0
		if cutting {
			_ = from.Close() // first, so that no answer gets back
		}
		if !cutting || c.deliver {
			_, _ = to.Write(buffer[:n]) // a broken connection also fails its reader
		}
		if cutting {
			c.made.Add(1)
			return
		}
	}
}
