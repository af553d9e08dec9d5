package ship

import (
	"encoding/json"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/internal/testwait"
)

const alertsFile = "deploy/prometheus/alerts.yml"

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool, dir := testdb.Tool(t, "promtool"), inRepo("deploy/prometheus")
	output(t, command(dir, nil, promtool, "check", "config", "prometheus.yml"))
	output(t, command(dir, nil, promtool, "test", "rules", "alerts_test.yml"))

	alerts := captures(`alert: (\w+)`, read(t, inRepo(alertsFile)))
	if tested := captures(`- alertname: (\w+)`, read(t, filepath.Join(dir, "alerts_test.yml"))); !slices.Equal(slices.Sorted(slices.Values(tested)), slices.Sorted(slices.Values(alerts))) {
		t.Errorf("the alerts are %v, and those tested are %v", alerts, tested)
	}
	if explained := captures("\\| `(Runctl\\w+)` \\|", read(t, inRepo("docs/stuck.md"))); !slices.Equal(explained, alerts) {
		t.Errorf("the alerts are %v, and stuck.md explains %v", alerts, explained)
	}
	if links := captures(`(runbook_url): `, read(t, inRepo(alertsFile))); len(links) != len(alerts) {
		t.Errorf("%d of %d alerts link to the runbook", len(links), len(alerts))
	}
}

// ask returns the data of a reply from Prometheus's API.
func ask[T any](t *testing.T, addr, endpoint string, query url.Values) T {
	t.Helper()
	resp := must(http.Get("http://" + addr + "/api/v1/" + endpoint + "?" + query.Encode()))(t)
	defer resp.Body.Close()
	var reply struct {
		Data  T
		Error string
	}
	if err := json.NewDecoder(resp.Body).Decode(&reply); err != nil || reply.Error != "" {
		t.Fatalf("%s %v: %v %s", endpoint, query, err, reply.Error)
	}
	return reply.Data
}

// dashboardQueries returns the panels' queries, as Grafana would send them.
func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text := adapt(t, "deploy/grafana/runctl.json", "$instance", ".*", "$__rate_interval", "1m")
	if err := json.Unmarshal([]byte(text), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

func TestPrometheusFindsEveryMetric(t *testing.T) {
	t.Parallel()
	prometheus, dir := testdb.Tool(t, "prometheus"), t.TempDir()
	var targets []string
	for _, layout := range []string{"rows", "agents-api"} { // each has metrics of its own
		env := servertest.MySQL(t)
		env.Config.Layout = layout
		replica := env.Start(t)
		deliver(t, newSession(replica.Client), "s1")
		targets = append(targets, strings.TrimPrefix(replica.URL, "http://"))
	}

	write(t, filepath.Join(dir, "prometheus.yml"), adapt(t, "deploy/prometheus/prometheus.yml",
		"runctl:8420", strings.Join(targets, `", "`), "15s", "1s", "alerts.yml", inRepo(alertsFile)))
	process := startDaemon(t, command(dir, nil, prometheus, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"))
	addr := process.await(t, `msg="Listening on".* address=(\S+)`)
	process.await(t, `(ready to receive web requests)`)
	evaluate := func(query string) []any {
		return ask[struct{ Result []any }](t, addr, "query", url.Values{"query": {query}}).Result
	}
	testwait.UntilWithin(t, patience, "a scrape", func() bool { return len(evaluate(`up{job="runctl"} == 1`)) == len(targets) })

	// Each selector must find a series, so a wrong label fails as a wrong name does.
	selectors := regexp.MustCompile(`\b(runctl|process|go)_\w+(\{.*?\})?`)
	queries := dashboardQueries(t)
	for _, selector := range selectors.FindAllString(strings.Join(queries, "\n")+read(t, inRepo(alertsFile)), -1) {
		if len(evaluate(selector)) == 0 {
			t.Errorf("no series matches %s", selector)
		}
	}
	for _, query := range queries {
		evaluate(query) // which fails the test unless it is valid
	}

	exported := ask[map[string]any](t, addr, "metadata", nil)
	documented := selectors.FindAllString(read(t, inRepo("docs/metrics.md")), -1)
	for _, name := range documented {
		if exported[name] == nil {
			t.Errorf("metrics.md has %s, which is not exported", name)
		}
	}
	for name := range exported {
		if strings.HasPrefix(name, "runctl_") && !slices.Contains(documented, name) {
			t.Errorf("metrics.md lacks %s", name)
		}
	}
}
