package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const apiKey = "a-key-for-the-benchmark"

// A client is one kept-alive HTTP connection. It does less than net/http's, since
// it shares the machine with what it measures.
type client struct {
	addr string
	conn net.Conn
	in   *bufio.Reader
	out  []byte
}

// send makes a request as user:1, and returns the response with its body unread.
func (c *client) send(method, path, accept, body string) (_ *http.Response, err error) {
	if c.conn == nil {
		if c.conn, err = net.DialTimeout("tcp", c.addr, 10*time.Second); err != nil {
			return nil, err
		}
		c.in = bufio.NewReader(c.conn)
	}
	c.out = fmt.Appendf(c.out[:0], "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nRunctl-Owner: user:1\r\n"+
		"Accept: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", method, path, c.addr, apiKey, accept, len(body), body)
	if _, err := c.conn.Write(c.out); err != nil {
		return nil, err
	}
	return http.ReadResponse(c.in, nil)
}

// call fails unless the reply has the status.
func (c *client) call(method, path, body string, status int) ([]byte, error) {
	resp, err := c.send(method, path, "application/json", body)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != status {
		err = fmt.Errorf("%s %s: got %d %s, want %d", method, path, resp.StatusCode, reply, status)
	}
	return reply, err
}

// post is a timed call.
func (c *client) post(t *timer, path, body string, status int) (reply []byte, err error) {
	err = t.time(func() error {
		reply, err = c.call(http.MethodPost, path, body, status)
		return err
	})
	return reply, err
}

func (c *client) close() {
	if c.conn != nil {
		_ = c.conn.Close() // nothing is in flight
	}
}
