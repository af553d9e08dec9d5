package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
)

const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
	access_log off; client_body_temp_path body; proxy_temp_path proxy;
	fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	%s
	server { listen %s; %s }
}`

// Nginx runs nginx at addr until the test ends, with the directives of its one server
// and any upstream blocks. It returns the server's URL.
func Nginx(t testing.TB, addr, server string, upstreams ...string) string {
	t.Helper()
	nginx, dir := testdb.Tool(t, "nginx"), t.TempDir()
	config := fmt.Appendf(nil, nginxConfig, strings.Join(upstreams, " "), addr, server)
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), config, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Stderr = t.Output()
	Daemon(t, cmd)
	AwaitListener(t, "tcp", addr)
	return "http://" + addr
}
