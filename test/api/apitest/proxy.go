package apitest

import (
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/store/storetest"
)

// ProxyDatabase puts a proxy between the database and the replicas that start later.
func ProxyDatabase(t *testing.T, env *servertest.Env) *storetest.Proxy {
	t.Helper()
	cfg, err := mysql.ParseDSN(env.Config.Database.DB)
	if err != nil {
		t.Fatal(err)
	}
	proxy := storetest.NewProxy(t, cfg)
	env.Config.Database.DB = proxy.Config.FormatDSN()
	return proxy
}
