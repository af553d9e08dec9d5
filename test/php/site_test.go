package php_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// A webSite is a WordPress as a host installs it: a folder with a wp-config.php, under nginx and PHP-FPM.
type webSite struct {
	root, url string
	db        *testdb.DB
	fpm       *fpm
}

// A flag, which is a file of that name in flags/, puts one of these faults in front of WordPress's pages.
const webSiteLocations = `
	root %[1]s; index index.php; types { text/css css; text/javascript js; image/svg+xml svg; }
	rewrite ^/second(/wp-.*) $1;
	set $realm off;
	if (-f %[1]s/flags/basic-auth) { set $realm staging; }
	location / { try_files $uri $uri/ /index.php$is_args$args; }
	location = /index.php {
		auth_basic $realm; auth_basic_user_file %[1]s/flags/basic-auth;
		if (-f %[1]s/flags/redirect) { return 301 https://www.site.test/; }
		if (-f %[1]s/flags/firewall) { return 403; }
		if (-f %[1]s/flags/holding-page) { return 200 "Coming soon"; }
		%[2]s
	}
	location ~ \.php$ { %[2]s }`

const plainTheme = `<!doctype html><?php wp_head(); is_page() ? the_content() : print 'The home page'; wp_footer();`

// startWebSite installs WordPress with no plugin. A network has a second site at /second/.
func startWebSite(t *testing.T, network bool) *webSite {
	t.Helper()
	needPHP(t, "curl", "mysqli")
	addr := proc.FreeAddr(t)
	s := &webSite{root: t.TempDir(), url: "http://" + addr, db: testdb.New(t)}
	// wp-admin finds WordPress by its own real path, so it cannot be a link.
	run(t, nil, "sh", "-ec", `cd "$2"; cp -RL "$1"/*.php "$1/wp-admin" .; ln -s "$1/wp-includes" .
		mkdir -p flags wp-content/plugins wp-content/themes/plain`, "sh", wordPressCore(t), s.root)
	writeFile(t, s.path("wp-content/themes/plain/style.css"), "/* Theme Name: Plain */")
	writeFile(t, s.path("wp-content/themes/plain/index.php"), plainTheme)
	writeFile(t, s.path("wp-config.php"), fmt.Sprintf(`<?php
		define('DB_HOST', '%s'); define('DB_NAME', '%s'); define('DB_USER', '%s'); define('DB_PASSWORD', '%s');
		define('DB_CHARSET', 'utf8mb4'); define('DB_COLLATE', ''); define('WP_DEFAULT_THEME', 'plain');
		define('DISABLE_WP_CRON', true); define('WP_HTTP_BLOCK_EXTERNAL', true); define('WP_ACCESSIBLE_HOSTS', '127.0.0.1');
		$table_prefix = 'wp_';
		require_once ABSPATH . 'wp-settings.php';`, dbHost(s.db), s.db.Config.DBName, s.db.Config.User, s.db.Config.Passwd))

	s.install(t, "site")
	if network {
		s.install(t, "network")
		s.configure(t, fmt.Sprintf(`define('MULTISITE', true); define('SUBDOMAIN_INSTALL', false);
			define('DOMAIN_CURRENT_SITE', '%s'); define('PATH_CURRENT_SITE', '/');`, addr))
	}
	s.fpm = startFPM(t, debianPool(t))
	proc.Nginx(t, addr, fmt.Sprintf(webSiteLocations, s.root, s.fpm.pass()))
	return s
}

func (s *webSite) path(name string) string { return filepath.Join(s.root, name) }

func (s *webSite) install(t *testing.T, step string) {
	t.Helper()
	run(t, s.env(), "php", "wordpress/site/install.php", step)
}

func (s *webSite) env() []string {
	return []string{"TEST_WP_ROOT=" + s.root, "TEST_WP_HOST=" + strings.TrimPrefix(s.url, "http://")}
}

// configure adds lines at the top of wp-config.php.
func (s *webSite) configure(t *testing.T, php string) {
	t.Helper()
	s.editConfig(t, "<?php", "<?php "+php)
}

// editConfig replaces a text in wp-config.php, and returns a function that puts the file back.
func (s *webSite) editConfig(t *testing.T, from, to string) (undo func()) {
	t.Helper()
	before := readFile(t, s.path("wp-config.php"))
	writeFile(t, s.path("wp-config.php"), strings.Replace(before, from, to, 1))
	return func() { writeFile(t, s.path("wp-config.php"), before) }
}

// setFlag sets a flag until the test ends, or the function that it returns is called.
func (s *webSite) setFlag(t *testing.T, name string) (unset func()) {
	t.Helper()
	writeFile(t, s.path("flags/"+name), "")
	unset = func() { os.Remove(s.path("flags/" + name)) }
	t.Cleanup(unset)
	return unset
}

// A visitor is an HTTP client with cookies.
type visitor struct{ client *http.Client }

var anonymous = visitor{http.DefaultClient}

// logIn logs in as a user whose password is "password".
func (s *webSite) logIn(t *testing.T, user string) visitor {
	t.Helper()
	jar, err := cookiejar.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	v := visitor{&http.Client{Jar: jar}}
	form := url.Values{"log": {user}, "pwd": {"password"}, "redirect_to": {s.url + "/"}}
	if _, page := v.post(t, s.url+"/wp-login.php", form); !strings.Contains(page, "The home page") {
		t.Fatalf("%s could not log in:\n%s", user, page)
	}
	return v
}

func (v visitor) get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	return v.do(t, http.MethodGet, url, "")
}

func (v visitor) post(t *testing.T, url string, form url.Values) (status int, body string) {
	t.Helper()
	return v.do(t, http.MethodPost, url, form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
}

// do takes headers as names and values in turn.
func (v visitor) do(t *testing.T, method, url, body string, headers ...string) (int, string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := v.client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(reply)
}

// find returns the first group of a pattern that text must match.
func find(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in:\n%s", pattern, text)
	}
	return match[1]
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("want %q in:\n%s", want, got)
	}
}

func wantNoText(t *testing.T, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			t.Errorf("want no %q in:\n%s", text, got)
		}
	}
}
