package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"

	"github.com/redis/go-redis/v9"
	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/runctl/runctl/internal/testdb"
)

// floor returns a caller that makes one bare autocommit UPDATE of one of the
// first among rows: the least that a durable write costs on this server.
func (s *site) floor(among int) caller {
	return func(t *timer) error {
		name, value := "floor_"+strconv.Itoa(1+rand.IntN(among)), strconv.FormatInt(serial.Add(1), 10)+filler
		return t.time(func() error {
			_, err := s.Exec("UPDATE wp_options SET option_value=? WHERE option_name=?", value, name)
			return err
		})
	}
}

func (s *site) addFloorRows() error {
	_, err := s.Exec(fmt.Sprintf("INSERT INTO wp_options (option_name, option_value, autoload) SELECT CONCAT('floor_', seq), '', 'no' FROM seq_1_to_%d", sessions))
	return err
}

// An etcdRival is a one-node etcd, and a session for each caller.
type etcdRival struct {
	*etcd.Client
	sessions []*concurrency.Session
}

func (l *lab) startEtcd() (*etcdRival, error) {
	addr, addrErr := testdb.FreeAddr()
	peer, peerErr := testdb.FreeAddr()
	if err := errors.Join(addrErr, peerErr); err != nil {
		return nil, err
	}
	peer = "http://" + peer
	_, err := l.start(addr, "etcd", "--data-dir=etcd", "--listen-client-urls=http://"+addr, "--advertise-client-urls=http://"+addr,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return nil, err
	}
	e := &etcdRival{sessions: make([]*concurrency.Session, crowd)}
	e.Client, err = etcd.New(etcd.Config{Endpoints: []string{addr}, Logger: zap.NewNop()})
	if err != nil {
		return nil, err
	}
	l.atEnd(func() { _ = e.Close() })
	for i := range e.sessions {
		e.sessions[i], err = concurrency.NewSession(e.Client)
		if err != nil {
			return nil, err
		}
	}
	return e, nil
}

// guardedPut returns a caller for which lock, put and unlock are one call, since
// one of runctl's does as much.
func (e *etcdRival) guardedPut(i, among int) caller {
	ctx := context.Background()
	return func(t *timer) error {
		key := sessionID(among)
		mutex := concurrency.NewMutex(e.sessions[i], "lock/"+key)
		return t.time(func() error {
			if err := mutex.Lock(ctx); err != nil {
				return err
			}
			_, err := e.Put(ctx, key, filler)
			return errors.Join(err, mutex.Unlock(ctx))
		})
	}
}

// lease returns a caller that acquires a name with an expiry of its own, by a
// grant and a create-only put, and releases it by a revoke.
func (e *etcdRival) lease(i int) caller {
	ctx := context.Background()
	return func(t *timer) error {
		name := leaseName(i)
		var grant *etcd.LeaseGrantResponse
		err := t.time(func() (err error) {
			grant, err = e.Grant(ctx, 30)
			if err != nil {
				return err
			}
			put, err := e.Txn(ctx).If(etcd.Compare(etcd.CreateRevision(name), "=", 0)).Then(etcd.OpPut(name, "holder", etcd.WithLease(grant.ID))).Commit()
			if err == nil && !put.Succeeded {
				err = errors.New("etcd refused a free name")
			}
			return err
		})
		if err != nil {
			return err
		}
		return t.time(func() error {
			_, err := e.Revoke(ctx, grant.ID)
			return err
		})
	}
}

// A redisRival is a Redis that syncs every write.
type redisRival struct{ *redis.Client }

func (l *lab) startRedis() (redisRival, error) {
	addr, err := testdb.FreeAddr()
	if err != nil {
		return redisRival{}, err
	}
	host, port, _ := net.SplitHostPort(addr)
	_, err = l.start(addr, "redis-server", "--bind", host, "--port", port, "--appendonly", "yes", "--appendfsync", "always", "--save", "")
	r := redisRival{redis.NewClient(&redis.Options{Addr: addr, PoolSize: crowd, Protocol: 2, DisableIdentity: true})}
	l.atEnd(func() { _ = r.Close() })
	return r, err
}

// cycle is the cycle as five bare commands: no owner, token, event or deadline.
func (r redisRival) cycle(int) caller {
	ctx := context.Background()
	return func(t *timer) error {
		queue, run := sessionID(sessions), "r-"+strconv.FormatInt(serial.Add(1), 10)
		for _, command := range [][]any{
			{"SET", run, "running", "NX"}, {"RPUSH", queue, filler}, {"RPUSH", queue, filler}, {"LPOP", queue, 1000}, {"SET", run, "completed"},
		} {
			if err := t.time(func() error { return r.Do(ctx, command...).Err() }); err != nil && !errors.Is(err, redis.Nil) {
				return err
			}
		}
		return nil
	}
}
