package main

import (
	"context"
	"crypto/rand"
	"log"
	"net/netip"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/mariadb"
)

const image = "mariadb:10.11"

func dockerAnswers(ctx context.Context) (ok bool) {
	defer func() { _ = recover() }() // testcontainers panics when it finds no engine
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		return false
	}
	defer provider.Close()
	return provider.Health(ctx) == nil
}

func startContainer(ctx context.Context) (dsn string, stop func(), err error) {
	log.Printf("starting %s in Docker", image)
	c, err := mariadb.Run(ctx, image,
		mariadb.WithUsername("root"),
		mariadb.WithPassword(rand.Text()),
		testcontainers.WithCmdArgs("--max-connections=2000", "--innodb-flush-log-at-trx-commit=2"),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			loopback := []network.PortBinding{{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: "0"}}
			host.PortBindings = network.PortMap{network.MustParsePort("3306/tcp"): loopback, network.MustParsePort("33060/tcp"): loopback}
		}),
	)
	stop = func() {
		if err := testcontainers.TerminateContainer(c); err != nil {
			log.Printf("remove the container: %v", err)
		}
	}
	if err == nil {
		dsn, err = c.ConnectionString(ctx)
	}
	if err != nil {
		stop()
		return "", nil, err
	}
	return dsn, stop, nil
}
