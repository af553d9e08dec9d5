package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

const (
	// maxWaiters is the replica's --max-waiters. A low one takes fewer files to use up.
	maxWaiters    = 2000
	abusedSession = "/v1/sessions/s-2"
)

// A visitor is user:2, who has a browser token for s-2, and has filled its queue.
type visitor struct {
	identity string
	run      string
}

// An abuse is something that a visitor does over and over, on many connections.
type abuse struct {
	name        string
	connections int
	once        func(*visitor, *client) error
}

var abuses = []abuse{
	{"withdraws a missing message on 50 connections", 50, func(_ *visitor, c *client) error {
		return c.discard(http.MethodDelete, abusedSession+"/messages/missing")
	}},
	{"lists its queue on 50 connections", 50, func(_ *visitor, c *client) error {
		return c.discard(http.MethodGet, abusedSession+"/messages")
	}},
	{"reads its session on 2,500 connections", 2500, func(_ *visitor, c *client) error {
		return c.discard(http.MethodGet, abusedSession)
	}},
	{"opens --max-waiters streams", maxWaiters, func(v *visitor, c *client) error {
		return c.stall("GET /v1/runs/"+v.run+"/events", "Accept: text/event-stream\r\n\r\n")
	}},
	{"stalls 61 bodies", 61, func(_ *visitor, c *client) error {
		return c.stall("POST "+abusedSession+"/messages", "Content-Type: application/json\r\nContent-Length: 1000000\r\n\r\n"+nearlyFullBody)
	}},
}

var nearlyFullBody = `{"message":"` + strings.Repeat("a", 999_000)

func newVisitor(s *site) (*visitor, error) {
	_, err := s.Exec("UPDATE wp_posts SET post_author=2 WHERE ID=2; UPDATE wp_postmeta SET meta_value='2' WHERE post_id=2 AND meta_key='_agents_api_owner_key'")
	if err != nil {
		return nil, err
	}
	replica, err := s.serve("rows")
	if err != nil {
		return nil, err
	}
	defer replica.stop()
	c, v := &client{addr: replica.addr, identity: asUser(2, 1)}, &visitor{}
	defer c.close()
	v.run, err = newWorkload(replica).start(c, new(timer), "s-2")
	if err != nil {
		return nil, err
	}
	reply, err := c.post(new(timer), "/v1/tokens", `{"session_id":"s-2","ttl_seconds":3600}`, 201)
	if err != nil {
		return nil, err
	}
	var granted struct{ Token string }
	if err := json.Unmarshal(reply, &granted); err != nil {
		return nil, err
	}
	v.identity = "Authorization: Bearer " + granted.Token + "\r\n"
	c.identity = v.identity
	// Many messages cost more to search than a few large ones.
	message := `{"message":"` + strings.Repeat("a", 8000) + `"}`
	for range 1000 {
		if _, err := c.post(new(timer), abusedSession+"/messages", message, 202); err != nil {
			return nil, err
		}
	}
	// An abuse that is refused as malformed would flatter the result.
	_, withdrawErr := c.call(http.MethodDelete, abusedSession+"/messages/missing", "", 404)
	_, listErr := c.call(http.MethodGet, abusedSession+"/messages", "", 200)
	return v, errors.Join(withdrawErr, listErr)
}

// commit opens an abuse's connections, and keeps it up until ctx or the replica ends.
// It takes no notice of refusals, and connects again if it is cut off.
func (v *visitor) commit(ctx context.Context, a abuse, replica *process) error {
	for range a.connections {
		c := &client{addr: replica.addr, identity: v.identity}
		if err := c.dial(); err != nil {
			return fmt.Errorf("connect (is ulimit -n above 2,600?): %w", err)
		}
		go func() {
			defer c.close()
			for ctx.Err() == nil {
				if a.once(v, c) != nil {
					c.close()
					if ctx.Err() != nil || c.dial() != nil {
						return
					}
				}
			}
		}()
	}
	return nil
}

// discard makes a call, and ignores its reply.
func (c *client) discard(method, path string) error {
	resp, err := c.send(method, path, "application/json", "")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// stall sends a request line and the rest as given, and then nothing until the server hangs up.
func (c *client) stall(request, rest string) error {
	_, _ = fmt.Fprintf(c.conn, "%s HTTP/1.1\r\nHost: %s\r\n%s%s", request, c.addr, c.identity, rest) // A refusal may cut it short.
	_, _ = io.Copy(io.Discard, c.conn)
	return net.ErrClosed
}
