package main

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A proxy stands between a replica and the database. It delays every reply, as
// distance would, and counts round trips.
type proxy struct {
	addr  string
	delay time.Duration
	// trips counts the replies that followed a request, however many statements that had.
	trips atomic.Int64
}

// startProxy starts a proxy to the lab's database, which lasts as long as the lab.
func (l *lab) startProxy(delay time.Duration) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l.atEnd(func() { _ = listener.Close() })
	p := &proxy{addr: listener.Addr().String(), delay: delay}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(near, l.mariadb.Addr)
		}
	}()
	return p, nil
}

// relay joins a connection to the database until either side closes.
func (p *proxy) relay(near net.Conn, dbAddr string) {
	defer near.Close()
	far, err := net.Dial("tcp", dbAddr)
	if err != nil {
		return // The replica reports the closed connection.
	}
	type chunk struct {
		data []byte
		due  time.Time
	}
	// Chunks wait side by side, so that a reply in several pays the delay once.
	replies := make(chan chunk, 256)
	var asked atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		defer far.Close()
		eachChunk(near, func(data []byte) {
			asked.Store(true)
			_, _ = far.Write(data) // A broken connection also fails its reader.
		})
	})
	wg.Go(func() {
		defer close(replies)
		eachChunk(far, func(data []byte) {
			if asked.Swap(false) {
				p.trips.Add(1)
			}
			replies <- chunk{data: bytes.Clone(data), due: time.Now().Add(p.delay)}
		})
	})
	for reply := range replies {
		time.Sleep(time.Until(reply.due))
		_, _ = near.Write(reply.data) // As above.
	}
	_ = near.Close() // which ends its reader
	wg.Wait()
}

func eachChunk(conn net.Conn, use func([]byte)) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		use(buffer[:n])
	}
}
