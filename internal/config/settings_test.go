package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestDBForms(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"runctl.db":                                    "file runctl.db",
		"./a:b@c.db":                                   "file ./a:b@c.db",
		"mysql://wp:pw@db.example:3307/site":           "wp pw tcp db.example:3307 site ",
		"MariaDB://wp@db.example/site/":                "wp  tcp db.example:3306 site ",
		"mysql://wp:p%40%2F%23%25@[::1]/site?tls=true": "wp p@/#% tcp [::1]:3306 site true",
		"mysql://wp:p@ss:w@db.example/my%20site":       "wp p@ss:w tcp db.example:3306 my site ",
		"wp:p/a?s@s@tcp(db.example)/site?tls=true":     "wp p/a?s@s tcp db.example:3306 site true",
		"wp:pw@unix(/run/example/mysqld.sock)/site":    "wp pw unix /run/example/mysqld.sock site ",
		"wp:p)/a?s@tcp(db.example)/site":               "wp p)/a?s tcp db.example:3306 site ",
		"wp:pw@/site":                                  "wp pw tcp 127.0.0.1:3306 site ",
	} {
		cfg, path, err := parseDB(text)
		got := "file " + path
		if cfg != nil {
			got = strings.Join([]string{cfg.User, cfg.Passwd, cfg.Net, cfg.Addr, cfg.DBName, cfg.TLSConfig}, " ")
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", text, got, err, want)
		}
	}
}

// None of these may become a SQLite file, or be quoted.
func TestDBMistakes(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{
		"mysql://wp:hunter2@db.example":              "names no database",
		"mysql://wp:hunter2#1@db.example/site":       "percent-encode",
		"mysql://wp:123/hunter2@db.example/site":     "percent-encode",
		"mysql://wp:hunter2%@db.example/site":        "percent-encode",
		"mysql://wp:hunter2@tcp(db.example:1)/site":  "URL",
		"mysql://wp:hunter2@db.example/site?tls=odd": "parameter",
		`"mysql://wp:hunter2@db.example/site"`:       "must be",
		"postgres://wp:hunter2@db.example/site":      "must be",
		"wp:hunter2@db.example/site":                 "must be",
		"wp:hunter2@tcp(db.example/site":             "not a valid DSN",
		"mysql:host=db.example;password=hunter2":     "must be",
		"db.example:3306":                            "must be",
		"sqlite:runctl.db":                           "must be",
		":memory:":                                   "must be",
		".":                                          "is a folder",
		"missing/runctl.db":                          "create the folder",
	} {
		if _, _, err := parseDB(text); !strings.Contains(fmt.Sprint(err), cause) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", text, err, cause)
		}
	}
}

func TestOriginsAreAsBrowsersSendThem(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		" HTTPS://Example.com:443/": "https://example.com",
		"http://localhost:8080":     "http://localhost:8080",
		"*":                         "*",
		"example.com":               "",
		"https://example.com/chat":  "",
		"https://*.example.com":     "",
	} {
		if got, ok := cleanOrigin(text); ok != (want != "") || (ok && got != want) {
			t.Errorf("%q: got %q, %t, want %q", text, got, ok, want)
		}
	}
}

func TestAModelOriginIsOneHTTPOrigin(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"HTTP://LocalHost:11434/":          "http://localhost:11434",
		"https://example.com:443":          "https://example.com",
		"*":                                "",
		"localhost:11434":                  "",
		"ftp://example.com":                "",
		"https://example.com/v1?k=hunter2": "",
		"https://me:hunter2@example.com":   "",
	} {
		c := Config{ModelOrigins: []string{text}}
		err := c.cleanModelOrigins()
		if (err == nil) != (want != "") || err == nil && c.ModelOrigins[0] != want || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%q: got %q, %v, want %q", text, c.ModelOrigins, err, want)
		}
	}
}
