package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/runctl/runctl/internal/testdb"
)

// A wordPress is Debian's WordPress with the plugin, under nginx and Debian's pool of five
// PHP processes, and a replica with default settings. Its handler is wordpress/answer.php.
type wordPress struct {
	url     string
	replica *process
	model   *model
}

func (l *lab) startWordPress(name string) (*wordPress, error) {
	webAddr, webErr := testdb.FreeAddr()
	apiAddr, apiErr := testdb.FreeAddr()
	if err := errors.Join(webErr, apiErr); err != nil {
		return nil, err
	}
	wp, root := &wordPress{url: "http://" + webAddr, model: l.startModel()}, filepath.Join(l.dir, name)
	install := exec.Command("sh", "wordpress/install.sh", root, webAddr)
	install.Env = append(os.Environ(), "DB_HOST="+l.mariadb.Addr, "DB_NAME="+name,
		"RUNCTL_URL=http://"+apiAddr, "RUNCTL_API_KEY="+apiKey, "MODEL_URL="+wp.model.url())
	if output, err := install.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("install WordPress: %w\n%s", err, output)
	}
	fpm, err := l.startFPM(root)
	if err != nil {
		return nil, err
	}
	if err := l.startNginx(root, webAddr, fpm); err != nil {
		return nil, err
	}
	wp.replica, err = l.start(apiAddr, l.binary, "--listen", apiAddr, "--wp-config", filepath.Join(root, "wp-config.php"),
		"--sessions", "builtin", "--wake-url", "wordpress", wp.model.flag())
	return wp, err
}

var poolSetting = regexp.MustCompile(`(?m)^pm\b.*\n`)

// startFPM starts a PHP-FPM with the process settings of Debian's pool, and returns its address.
func (l *lab) startFPM(root string) (addr string, _ error) {
	version, err := exec.Command("php", "-r", `echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;`).Output()
	if err != nil {
		return "", fmt.Errorf("run php: %w", err)
	}
	pool, poolErr := os.ReadFile(fmt.Sprintf("/etc/php/%s/fpm/pool.d/www.conf", version))
	program, programErr := testdb.LookPath("php-fpm" + string(version))
	addr, addrErr := testdb.FreeAddr()
	if err := errors.Join(poolErr, programErr, addrErr); err != nil {
		return "", err
	}
	path := root + "-fpm.conf"
	config := fmt.Sprintf("[global]\nerror_log = %s-fpm.log\n[bench]\nlisten = %s\n%s", root, addr, strings.Join(poolSetting.FindAllString(string(pool), -1), ""))
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return "", err
	}
	fpm, err := l.start(addr, program, "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", path)
	if err != nil {
		return "", err
	}
	l.atEnd(func() {
		_ = fpm.cmd.Process.Signal(syscall.SIGTERM) // a kill would leave its children
		_ = fpm.cmd.Wait()
	})
	return addr, nil
}

const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
	access_log off; client_body_temp_path body; proxy_temp_path proxy;
	fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	server {
		listen %s; root %s; index index.php;
		location ~ \.php$ { include /etc/nginx/fastcgi.conf; fastcgi_param HTTP_HOST $http_host; fastcgi_pass %s; }
	}
}`

func (l *lab) startNginx(root, addr, fpm string) error {
	program, err := testdb.LookPath("nginx")
	if err != nil {
		return err
	}
	path := root + "-nginx.conf"
	if err := os.WriteFile(path, fmt.Appendf(nil, nginxConfig, addr, root, fpm), 0o600); err != nil {
		return err
	}
	_, err = l.start(addr, program, "-p", l.dir, "-c", path, "-e", "stderr")
	return err
}

// loadHome is a [caller] of the home page.
func (wp *wordPress) loadHome(t *timer) error {
	return t.time(func() error {
		resp, err := http.Get(wp.url)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		page, err := io.ReadAll(resp.Body)
		if err == nil && resp.StatusCode != http.StatusOK {
			return fmt.Errorf("the home page is %s: %.500s", resp.Status, page)
		}
		return err
	})
}
