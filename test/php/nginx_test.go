package php_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
)

// startNginx serves the given locations on loopback, and returns its URL.
func startNginx(t *testing.T, locations string) string {
	t.Helper()
	addr := freeAddr(t)
	startNginxAt(t, addr, locations)
	return "http://" + addr
}

func startNginxAt(t *testing.T, addr, locations string) {
	t.Helper()
	tool, dir := testdb.Tool(t, "nginx"), t.TempDir()
	writeFile(t, filepath.Join(dir, "nginx.conf"), fmt.Sprintf(`
		daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
		http {
			access_log off; client_body_temp_path body; proxy_temp_path proxy;
			fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
			server { listen %s; %s }
		}`, addr, locations))
	cmd := exec.CommandContext(t.Context(), tool, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Stderr = t.Output()
	startDaemon(t, cmd)
	awaitListener(t, "tcp", addr)
}

// startRewritingProxy returns the URL of a server behind a proxy that decodes
// and resolves paths, and loses the header that would make up for it.
func startRewritingProxy(t *testing.T, serverURL string) string {
	t.Helper()
	return startNginx(t, fmt.Sprintf(`location /runctl/ { proxy_pass %s/; proxy_set_header Runctl-Path ""; }`, serverURL)) + "/runctl"
}
