package ship

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// TestCompose has Compose resolve the file, which needs no engine, and starts a
// server with the settings that it gives.
func TestCompose(t *testing.T) {
	t.Parallel()
	compose := testdb.Tool(t, "docker-compose")
	dir, file := t.TempDir(), read(t, inRepo("docker-compose.yml"))
	write(t, filepath.Join(dir, "docker-compose.yml"), file)
	if out, err := command(dir, nil, compose, "config").CombinedOutput(); err == nil || !strings.Contains(string(out), "put it in .env") {
		t.Errorf("without secrets, Compose gave %v:\n%s", err, out)
	}

	setUp := func() string {
		output(t, command(dir, nil, "sh", "-c", captures(`(?m)^# +(.*> \.env.*)`, file)[0]))
		return read(t, filepath.Join(dir, ".env"))
	}
	if first, second := setUp(), setUp(); first != second {
		t.Error("a second set-up has replaced the password that the database keeps")
	}
	var config struct {
		Services map[string]struct {
			Environment map[string]string
			Healthcheck struct{ Test []string }
			Volumes     []struct{ Type, Source string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	if err := json.Unmarshal([]byte(output(t, command(dir, nil, compose, "config", "--format=json"))), &config); err != nil {
		t.Fatal(err)
	}
	for name, service := range config.Services {
		if service.Healthcheck.Test == nil {
			t.Errorf("%s has no health check", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s is published beyond loopback", name)
			}
		}
		for _, volume := range service.Volumes {
			if volume.Type == "bind" {
				must(os.Stat(inRepo(strings.TrimPrefix(volume.Source, dir))))(t)
			}
		}
	}

	settings, db := config.Services["runctl"].Environment, config.Services["db"].Environment
	dsn := must(mysql.ParseDSN(settings["RUNCTL_DB"]))(t)
	if dsn.Addr != "db:3306" || dsn.User != db["MARIADB_USER"] || dsn.Passwd != db["MARIADB_PASSWORD"] || dsn.DBName != db["MARIADB_DATABASE"] {
		t.Errorf("runctl connects with %s to a database that has %v", settings["RUNCTL_DB"], db)
	}
	settings["RUNCTL_DB"] = testdb.New(t).DSN
	env := []string{anyPort}
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	url := startDaemon(t, command(dir, env, proc.Binary(t))).url(t)
	deliver(t, newSession(servertest.NewClient(t, url, settings["RUNCTL_API_KEY"])), "s1")
}
