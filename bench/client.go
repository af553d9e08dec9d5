package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const apiKey = "a-key-for-the-benchmark"

// asUser returns the identity of a user of a site, by the API key.
func asUser(user, site int) string {
	return fmt.Sprintf("Authorization: Bearer %s\r\nRunctl-Owner: user:%d\r\nRunctl-Site: %d\r\n", apiKey, user, site)
}

const defaultIdentity = "Authorization: Bearer " + apiKey + "\r\nRunctl-Owner: user:1\r\n"

// A client is one kept-alive HTTP connection. It does less than net/http's, since
// it shares the machine with what it measures.
type client struct {
	addr string
	// identity is the header lines that say who calls. The default is user:1, by the API key.
	identity string
	conn     net.Conn
	in       *bufio.Reader
	out      []byte
}

func (c *client) dial() error {
	conn, err := net.DialTimeout("tcp", c.addr, 10*time.Second)
	if err == nil {
		c.conn, c.in = conn, bufio.NewReader(conn)
	}
	return err
}

// send makes a request, and returns the response with its body unread.
func (c *client) send(method, path, accept, body string) (*http.Response, error) {
	if c.conn == nil {
		if err := c.dial(); err != nil {
			return nil, err
		}
	}
	c.out = fmt.Appendf(c.out[:0], "%s %s HTTP/1.1\r\nHost: %s\r\n%s"+
		"Accept: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", method, path, c.addr, cmp.Or(c.identity, defaultIdentity), accept, len(body), body)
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

// stream opens the event stream of a run or a session, given its path. Closing the client
// ends it, and so do five minutes, so that a stuck job fails its trial.
func (c *client) stream(path string) (*bufio.Scanner, error) {
	resp, err := c.send(http.MethodGet, path+"/events", "text/event-stream", "")
	if err != nil {
		return nil, fmt.Errorf("open a stream (is ulimit -n above 10,100?): %w", err)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("a stream got %s", resp.Status)
	}
	return bufio.NewScanner(resp.Body), c.conn.SetDeadline(time.Now().Add(5 * time.Minute))
}

func (c *client) close() {
	if c.conn != nil {
		_ = c.conn.Close() // nothing is in flight
	}
}
