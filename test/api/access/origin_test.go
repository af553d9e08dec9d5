package access_test

import (
	"slices"
	"strings"
	"testing"

	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

func TestOriginMatchesWhatBrowsersSend(t *testing.T) {
	t.Parallel()
	origins := map[string]string{
		"https://bücher.example":         "https://xn--bcher-kva.example",
		"HTTPS://BÜCHER.example:8443/":   "https://xn--bcher-kva.example:8443",
		"http://bu\u0308cher.example:80": "http://xn--bcher-kva.example",
		"https://b%C3%BCcher.test":       "https://xn--bcher-kva.test",
		"https://XN--BCHER-KVA.invalid":  "https://xn--bcher-kva.invalid",
		"https://faß.example":            "https://xn--fa-hia.example",
		"https://İ.example":              "https://xn--i-9bb.example",
		"https://ｓｈｏｐ。example":           "https://shop.example",
		"https://my_app.r3--x.example.":  "https://my_app.r3--x.example.",
		"https://a.example:0443":         "https://a.example",
		"https://b.example:":             "https://b.example",
		"http://c.example:443":           "http://c.example:443",
		"http://127.0.0.1:08080":         "http://127.0.0.1:8080",
		"http://[0:0:0:0:0:0:0:1]:80":    "http://[::1]",
		"http://[2001:DB8::00A]:81":      "http://[2001:db8::a]:81",
		"http://[::ffff:192.0.2.1]":      "http://[::ffff:c000:201]",
		"capacitor://localhost":          "capacitor://localhost",
	}
	env := SQLite(t)
	for given := range origins {
		env.Config.CORSOrigins = append(env.Config.CORSOrigins, given)
	}
	c := env.Start(t)
	for given, sent := range origins {
		if got := c.With("Origin", sent).Get("/healthz").Header.Get("Access-Control-Allow-Origin"); got != sent {
			t.Errorf("--cors-origin %s does not match %s", given, sent)
		}
	}
}

func TestOriginThatNoBrowserSendsStopsTheStart(t *testing.T) {
	t.Parallel()
	env := SQLite(t)
	for _, bad := range []string{"https://a.example:65536", "https://:443", "https://user@a.example", "https://a.example?", "//a.example", "https://a\u200db.example"} {
		env.Config.CORSOrigins = []string{bad}
		if _, err := env.TryStart(t); err == nil || !strings.Contains(err.Error(), "--cors-origin") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

func TestSitesOwnOriginsAreTheDefaultWithThePlugin(t *testing.T) {
	t.Parallel()
	db := testdb.New(t)
	db.Load(t, "multisite.sql")
	db.MustExec("DELETE FROM wp_options WHERE option_name LIKE '%agents_api%'")
	db.MustExec("UPDATE wp_options SET option_value='https://Bücher.test:443/shop/' WHERE option_name='home'")
	db.MustExec("UPDATE wp_options SET option_value='http://admin.test:8080/wp' WHERE option_name='siteurl'")
	db.MustExec("INSERT INTO wp_blogs (blog_id,site_id,domain,path,registered,last_updated,spam) VALUES (9,1,'spam.test','/',NOW(),NOW(),1)")
	env := On(t, db)
	env.Config.Layout = "rows"
	allows := func(c *Replica, want ...string) {
		t.Helper()
		for _, origin := range []string{
			"https://xn--bcher-kva.test", "http://xn--bcher-kva.test", "http://admin.test:8080", "http://admin.test",
			"https://two.test", "https://spam.test", "https://given.test", "null",
		} {
			got := c.With("Origin", origin).Get("/healthz").Header.Get("Access-Control-Allow-Origin")
			if (got == origin) != slices.Contains(want, origin) {
				t.Errorf("%s got %q, where only %q are allowed", origin, got, want)
			}
		}
	}
	allows(env.Start(t))

	env.Config.Wake.URL = "wordpress" // no message waits, so no wake is sent
	c := env.Start(t)
	db.MustExec("UPDATE wp_blogs SET domain='two.test' WHERE blog_id=2")
	allows(c, "https://xn--bcher-kva.test", "http://admin.test:8080", "https://two.test")

	env.Config.CORSOrigins = []string{"https://given.test"}
	allows(env.Start(t), "https://given.test")
}
