package php_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/runctl/runctl/test/proc"
)

// startForwardProxy returns the URL of a proxy that refuses every call with the code "proxied".
func startForwardProxy(t *testing.T) string {
	t.Helper()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"code":"proxied","request_id":"proxy"}`, http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestOnlyLoopbackBypassesProxies(t *testing.T) {
	t.Parallel()
	needPHP(t, "curl")
	proxy, server := startForwardProxy(t), proc.Start(t)
	loopback := []string{
		server.URL,
		strings.Replace(server.URL, "127.0.0.1", "LocalHost", 1),
		proc.Start(t, "--listen=127.0.0.2:0").URL,
		proc.Start(t, "--listen=[::1]:0").URL,
	}
	ping := func(t *testing.T, env []string, url string) string {
		env = slices.Concat(env, []string{"no_proxy=", "NO_PROXY=", "TEST_URL=" + url, "TEST_KEY=" + server.Key})
		return run(t, env, "php", "client/programs/ping.php", "", "")
	}
	check := func(t *testing.T, env ...string) {
		for _, url := range loopback {
			if got := ping(t, env, url); got != "ok" {
				t.Errorf("%s: %s", url, got)
			}
		}
		if got := ping(t, env, "http://127.0.0.1.runctl.test"); !strings.Contains(got, "(proxied)") {
			t.Errorf("another host did not go through the proxy: %s", got)
		}
	}

	t.Run("http_proxy", func(t *testing.T) { check(t, "http_proxy="+proxy) })
	t.Run("ALL_PROXY", func(t *testing.T) { check(t, "ALL_PROXY="+proxy) })
	t.Run("WordPress", func(t *testing.T) {
		site, _ := installSite(t, false)
		check(t, append(site, "http_proxy="+proxy)...)
		check(t, append(site, "TEST_WP_PROXY="+proxy)...)
		if got := ping(t, append(site, "TEST_WP_PROXY="+proxy), "http://blocked.test"); !strings.Contains(got, "blocked requests") {
			t.Errorf("WP_HTTP_BLOCK_EXTERNAL let another host through: %s", got)
		}
	})
}
