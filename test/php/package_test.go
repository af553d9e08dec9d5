package php_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
	"github.com/runctl/runctl/test/proc"
)

// firstProgram takes the autoloader's path, and prints "hello 42".
const firstProgram = `
require $argv[1];
$client = new Runctl\Client(getenv('TEST_URL'), getenv('TEST_KEY'));
$chat = $client->forOwner('user', '7');
$sessionId = $chat->createSession();
$run = $chat->startRun($sessionId, runId: 'r1');
$chat->enqueue($sessionId, 'hello');
echo $chat->claim($sessionId)->messages[0]->message, ' ', $client->withLease('nightly', 30, fn () => 42);
`

func TestClientInstalls(t *testing.T) {
	t.Parallel()
	// Each installs the client into dir, and returns its autoloader.
	ways := map[string]func(t *testing.T, dir string) string{
		"from the archive": func(t *testing.T, dir string) string {
			unpack(t, "php-package", "runctl-client.zip", dir)
			return filepath.Join(dir, "runctl-client/autoload.php")
		},
		"with Composer from the repository": func(t *testing.T, dir string) string {
			return composerInstall(t, dir, testdb.Root())
		},
		"with Composer from the archive": func(t *testing.T, dir string) string {
			unpack(t, "php-package", "runctl-client.zip", dir)
			return composerInstall(t, dir, filepath.Join(dir, "runctl-client"))
		},
	}
	for name, install := range ways {
		t.Run(name, func(t *testing.T) {
			needPHP(t, "curl")
			autoloader := install(t, t.TempDir())
			server := proc.Start(t)
			if out := run(t, serverEnv(t, server), "php", "-r", firstProgram, autoloader); out != "hello 42" {
				t.Errorf("printed %q, want %q", out, "hello 42")
			}
		})
	}
}

func composerInstall(t *testing.T, project, source string) (autoloader string) {
	t.Helper()
	manifest := fmt.Sprintf(`{
		"repositories": [{"type": "path", "url": %q}, {"packagist.org": false}],
		"require": {"runctl/client": "@dev"}
	}`, source)
	writeFile(t, filepath.Join(project, "composer.json"), manifest)
	env := []string{"COMPOSER_HOME=" + t.TempDir(), "COMPOSER_DISABLE_NETWORK=1"}
	run(t, env, "composer", "install", "--no-interaction", "--no-plugins", "--working-dir", project)
	return filepath.Join(project, "vendor/autoload.php")
}

// unpack builds a Make target, and unzips the archive that it makes into dir.
func unpack(t *testing.T, target, archive, dir string) {
	t.Helper()
	testdb.Tool(t, "zip")
	dist := t.TempDir()
	run(t, nil, "make", "-C", testdb.Root(), target, "DIST="+dist)
	run(t, nil, "unzip", "-q", filepath.Join(dist, archive), "-d", dir)
}
