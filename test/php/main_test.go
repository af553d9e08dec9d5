package php_test

import (
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

// phpCacheEnv has PHP's command line keep compiled scripts in a folder. The suites load WordPress in
// hundreds of processes, and compiling it is most of each one's work.
var phpCacheEnv string

func TestMain(m *testing.M) {
	if signal.Ignored(syscall.SIGHUP) { // as under nohup. A shell that inherited this could not trap it
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	dir, err := os.MkdirTemp("", "opcache")
	if err != nil {
		log.Fatal(err)
	}
	settings := "opcache.enable_cli = 1\nopcache.file_cache_only = 1\nopcache.file_cache = \"" + dir + "\"\n"
	if err := os.WriteFile(filepath.Join(dir, "opcache.ini"), []byte(settings), 0o600); err != nil {
		log.Fatal(err)
	}
	phpCacheEnv = "PHP_INI_SCAN_DIR=" + os.Getenv("PHP_INI_SCAN_DIR") + ":" + dir // an empty entry is PHP's own folder
	m.Run()
	os.RemoveAll(dir)
}
