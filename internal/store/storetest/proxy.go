// Package storetest breaks the connections between a test's store and its server.
package storetest

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// A Fate is what a [Proxy] does with a statement.
type Fate int

// The fates. Both losses close the connection.
const (
	Deliver       Fate = iota
	LoseStatement      // the server never sees it
	LoseReply          // the server runs it, and the client never hears
)

// Refuse is the fate of a statement that the server never sees, and that is
// answered with the error of that number.
func Refuse(number uint16) Fate { return -Fate(number) }

// A Proxy relays the MySQL protocol on a loopback port.
type Proxy struct {
	// Config reaches the server through the proxy.
	Config *mysql.Config

	mu     sync.Mutex
	judge  func(statement string) Fate
	up     context.Context // It ends the connections made since the last Restore.
	cut    context.CancelFunc
	errors []uint16
	trips  int

	replyBytes atomic.Int64
}

// NewProxy starts a proxy to server, which lasts as long as the test.
func NewProxy(t testing.TB, server *mysql.Config) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Config: server.Clone()}
	p.Config.Net, p.Config.Addr = "tcp", listener.Addr().String()
	p.Restore()

	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { p.relay(client, server) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		relays.Wait()
	})
	return p
}

var hexLiteral = regexp.MustCompile(`X'[0-9a-f]*'`)

// Intercept has judge decide the fate of each packet that a client sends. It is
// called concurrently, and may block to delay a statement. It sees hex literals
// as the text that they stand for.
func (p *Proxy) Intercept(judge func(statement string) Fate) {
	if judge == nil {
		p.InterceptRaw(nil)
		return
	}
	p.InterceptRaw(func(statement string) Fate {
		return judge(hexLiteral.ReplaceAllStringFunc(statement, func(literal string) string {
			text, _ := hex.DecodeString(literal[2 : len(literal)-1])
			return "'" + string(text) + "'"
		}))
	})
}

// InterceptRaw is [Proxy.Intercept] with each packet as it was sent.
func (p *Proxy) InterceptRaw(judge func(statement string) Fate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.judge = judge
}

// CountTrips returns how many packets clients sent during work, less those that set a connection up.
func (p *Proxy) CountTrips(work func()) int {
	count := func() int {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.trips
	}
	before := count()
	work()
	return count() - before
}

// CountReplyBytes returns how many bytes the server sent during work.
func (p *Proxy) CountReplyBytes(work func()) int {
	before := p.replyBytes.Load()
	work()
	return int(p.replyBytes.Load() - before)
}

var statementStart = regexp.MustCompile(`^(BEGIN|SELECT|INSERT|UPDATE|DELETE|COMMIT|ROLLBACK)`)

// Cut closes every connection, and each new one until [Proxy.Restore].
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Restore undoes [Proxy.Cut].
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.up == nil || p.up.Err() != nil {
		p.up, p.cut = context.WithCancel(context.Background())
	}
}

// Errors returns the numbers of the errors that the server has sent.
func (p *Proxy) Errors() []uint16 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.errors)
}

func (p *Proxy) noteError(payload []byte) {
	if len(payload) >= 3 && payload[0] == 0xff {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.errors = append(p.errors, binary.LittleEndian.Uint16(payload[1:]))
	}
}

func (p *Proxy) fate(statement string) Fate {
	p.mu.Lock()
	judge := p.judge
	if statementStart.MatchString(statement) {
		p.trips++
	}
	p.mu.Unlock()
	if judge == nil {
		return Deliver
	}
	return judge(statement)
}

func (p *Proxy) relay(client net.Conn, to *mysql.Config) {
	defer client.Close()
	p.mu.Lock()
	up := p.up
	p.mu.Unlock()
	server, err := new(net.Dialer).DialContext(up, to.Net, to.Addr)
	if err != nil {
		return
	}
	hangUp := func() {
		client.Close()
		server.Close()
	}
	defer context.AfterFunc(up, hangUp)()

	var muted atomic.Bool
	var replies sync.WaitGroup
	defer replies.Wait()
	defer hangUp()
	replies.Go(func() {
		defer hangUp()
		from, to := bufio.NewReader(server), bufio.NewWriter(client)
		for {
			packet, err := readPacket(from)
			if err != nil {
				return
			}
			if muted.Load() {
				continue
			}
			p.replyBytes.Add(int64(len(packet)))
			p.noteError(packet[4:])
			_, _ = to.Write(packet) // Flush reports the same error
			if from.Buffered() == 0 && to.Flush() != nil {
				return
			}
		}
	})
	for {
		packet, err := readPacket(client)
		if err != nil || up.Err() != nil {
			return
		}
		fate := p.fate(string(packet[min(5, len(packet)):])) // after the header and the command's byte
		if fate == LoseStatement {
			return
		}
		if fate < 0 {
			if _, err := client.Write(errorPacket(uint16(-fate))); err != nil {
				return
			}
			continue
		}
		muted.Store(fate == LoseReply)
		if _, err := server.Write(packet); err != nil {
			return
		}
		if fate == LoseReply { // the server hangs up once it has run every statement
			_ = server.(interface{ CloseWrite() error }).CloseWrite() // it fails only if it has already
		}
	}
}

func errorPacket(number uint16) []byte {
	payload := append(binary.LittleEndian.AppendUint16([]byte{0xff}, number), "#HY000refused by the proxy"...)
	return append([]byte{byte(len(payload)), 0, 0, 1}, payload...)
}

// readPacket reads a three-byte length, a sequence number, and the payload.
func readPacket(r io.Reader) ([]byte, error) {
	packet := make([]byte, 4)
	if _, err := io.ReadFull(r, packet); err != nil {
		return nil, err
	}
	packet = append(packet, make([]byte, int(packet[0])|int(packet[1])<<8|int(packet[2])<<16)...)
	_, err := io.ReadFull(r, packet[4:])
	return packet, err
}

var commit = regexp.MustCompile(`\bCOMMIT\b`)

// Commits reports whether a packet holds a COMMIT.
func Commits(statement string) bool { return commit.MatchString(statement) }
