package php_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// An fpm is a PHP-FPM with one pool.
type fpm struct {
	socket, dir, pool string
	env               []string
	cmd               *exec.Cmd
}

func phpVersion(t *testing.T) string {
	t.Helper()
	return run(t, nil, "php", "-r", `echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;`)
}

// debianPool returns the process settings of the pool that Debian ships.
func debianPool(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("/etc/php/" + phpVersion(t) + "/fpm/pool.d/www.conf")
	if err != nil {
		testdb.Missing(t, "Debian's PHP-FPM")
	}
	pool := strings.Join(regexp.MustCompile(`(?m)^pm\b.*\n`).FindAllString(string(text), -1), "")
	wantText(t, pool, "pm.max_children = 5\n")
	return pool
}

// startFPM starts a PHP-FPM with env in its environment. PHP's error log is shown if the test fails.
func startFPM(t *testing.T, pool string, env ...string) *fpm {
	t.Helper()
	f := &fpm{socket: socketPath(t), dir: t.TempDir(), pool: pool, env: env}
	t.Cleanup(func() {
		f.stop()
		if t.Failed() {
			t.Log(f.errorLog())
		}
	})
	f.restart(t, "")
	return f
}

// restart stops all processes, and starts new ones with more settings for the pool.
func (f *fpm) restart(t *testing.T, settings string) {
	t.Helper()
	f.stop()
	config := filepath.Join(f.dir, "fpm.conf")
	// Tests edit wp-config.php, and the next request must see that.
	writeFile(t, config, fmt.Sprintf("[global]\nerror_log = %[1]s/log\n[test]\nlisten = %s\n%s\n%s\n"+
		"php_value[error_log] = %[1]s/php.log\nphp_value[opcache.revalidate_freq] = 0\n", f.dir, f.socket, f.pool, settings))
	cmd := exec.Command(testdb.Tool(t, "php-fpm"+phpVersion(t)), "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", config)
	cmd.Env = append(os.Environ(), f.env...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	f.cmd = cmd
	proc.AwaitListener(t, "unix", f.socket)
}

func (f *fpm) stop() {
	if f.cmd != nil {
		_ = f.cmd.Process.Signal(syscall.SIGTERM) // which stops its children too
		_ = f.cmd.Wait()
		f.cmd = nil
	}
}

func (f *fpm) errorLog() string {
	log, _ := os.ReadFile(filepath.Join(f.dir, "php.log")) // PHP makes it at the first error
	return string(log)
}

func (f *fpm) wantNoWarnings(t *testing.T) {
	t.Helper()
	if warning := regexp.MustCompile(`PHP (Warning|Notice|Deprecated).*runctl/.*`).FindString(f.errorLog()); warning != "" {
		t.Error(warning)
	}
}

// pass returns nginx's directives that run a request's script.
func (f *fpm) pass() string {
	return `include /etc/nginx/fastcgi.conf; fastcgi_param HTTP_HOST $http_host; fastcgi_pass unix:` + f.socket + `;`
}
