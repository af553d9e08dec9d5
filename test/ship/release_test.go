package ship

import (
	"archive/zip"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

const anyPort = "RUNCTL_LISTEN=127.0.0.1:0"

// deliver starts a run in a session, and passes a message through its queue.
func deliver(t *testing.T, owner *servertest.Client, session string) {
	t.Helper()
	c := owner.For(t)
	c.Post("/v1/runs", servertest.Obj{"session_id": session}).Want(201)
	c.Post("/v1/sessions/"+session+"/messages", servertest.Obj{"message": "hello"}).Want(202)
	c.Post("/v1/sessions/"+session+"/claim", nil).Want(200).Has("messages.0.message", "hello")
}

// newSession creates the builtin session s1, and returns a client of its owner's.
func newSession(c *servertest.Client) *servertest.Client {
	c = c.As("user:1")
	c.Post("/v1/sessions", servertest.Obj{"session_id": "s1"}).Want(201)
	return c
}

// tryAlone checks that a binary is a static release, which does its job in an
// empty folder with no environment, as does the runctl beside it. It returns the server's address.
func tryAlone(t *testing.T, binary, version string) string {
	t.Helper()
	if info := must(buildinfo.ReadFile(binary))(t).String(); !strings.Contains(info, "CGO_ENABLED=0") {
		t.Errorf("the binary may need a C library:\n%s", info)
	}
	if got := output(t, command("", nil, binary, "version")); !strings.Contains(got, " "+version+" ") {
		t.Errorf("version printed %q, want %s", got, version)
	}
	cmd := command(t.TempDir(), nil, binary)
	cmd.Env = []string{anyPort}
	url := startDaemon(t, cmd).url(t)
	key := strings.TrimSpace(read(t, filepath.Join(cmd.Dir, "runctl.key")))
	deliver(t, newSession(servertest.NewClient(t, url, key)), "s1")

	runctl := filepath.Join(filepath.Dir(binary), "runctl")
	if got := output(t, command("", nil, runctl, "--version")); strings.TrimSpace(got) != "runctl "+version {
		t.Errorf("runctl --version printed %q, want %s", got, version)
	}
	if got := output(t, command(cmd.Dir, nil, runctl, "ps", "--url", url, "--api-key-file", "runctl.key")); !strings.Contains(got, "\ns1 ") {
		t.Errorf("runctl ps printed %q", got)
	}
	return strings.TrimPrefix(url, "http://")
}

// The tests that compile take turns, so that the first fills the cache for the rest.

func TestReleaseArchive(t *testing.T) {
	testdb.Tool(t, "zip")
	dist, host := t.TempDir(), runtime.GOOS+"-"+runtime.GOARCH
	output(t, command(testdb.Root(), nil, "make", "dist", "VERSION=v1.2.3", "PLATFORMS="+host, "DIST="+dist))

	var sums string
	name := "runctl-server-" + host
	for _, file := range []string{name + ".tar.gz", "runctl-plugin.zip", "runctl-client.zip"} {
		sums += fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, filepath.Join(dist, file)))), file)
	}
	if got := read(t, filepath.Join(dist, "SHA256SUMS")); got != sums {
		t.Errorf("SHA256SUMS is\n%swant\n%s", got, sums)
	}
	plugin := must(zip.OpenReader(filepath.Join(dist, "runctl-plugin.zip")))(t)
	defer plugin.Close()
	if header := string(must(fs.ReadFile(plugin, "runctl/runctl.php"))(t)); !strings.Contains(header, " 1.2.3\n") {
		t.Errorf("the plugin lacks the version:\n%s", header)
	}

	home := t.TempDir()
	output(t, command(home, nil, "tar", "-xzf", filepath.Join(dist, name+".tar.gz")))
	for _, file := range []string{"LICENSE", "docs/operations.md", "deploy/systemd/runctl.service"} {
		must(os.Stat(filepath.Join(home, name, file)))(t)
	}
	tryAlone(t, filepath.Join(home, name, "runctl-server"), "v1.2.3")
}

// TestDockerfile runs the file's build and health commands, and needs no engine.
func TestDockerfile(t *testing.T) {
	file := strings.ReplaceAll(read(t, inRepo("Dockerfile")), "\\\n", "")
	if image, mod := captures(`golang:(\S+)`, file), captures(`(?m)^go (\d+\.\d+)`, read(t, inRepo("go.mod"))); image[0] != mod[0] {
		t.Errorf("the image has Go %s, and go.mod needs %s", image, mod)
	}
	ignored := dockerIgnores(t)
	for _, secret := range []string{".env", "runctl.key", "runctl.db", "cmd/runctl-server/runctl.key"} {
		if !ignored(secret) {
			t.Errorf("%s would be sent to the build", secret)
		}
	}

	src := copySource(t)
	args := []string{"TARGETOS=" + runtime.GOOS, "TARGETARCH=" + runtime.GOARCH, "VERSION=v4.5.6"}
	for _, script := range captures(`(?m)^RUN (?:--mount=\S+ +)*(.*)`, file) {
		output(t, command(src, args, "sh", "-c", script))
	}
	copied := captures(`(?m)^COPY --from=build .*/src/(\S+)`, file)
	for _, path := range copied {
		must(os.Stat(filepath.Join(src, path)))(t)
	}
	if !slices.Contains(copied, "out/runctl") {
		t.Errorf("the image has %v, and no runctl", copied)
	}
	binary := filepath.Join(src, copied[0])
	addr := tryAlone(t, binary, "v4.5.6")

	var check []string
	if err := json.Unmarshal([]byte(captures(`HEALTHCHECK .* CMD (.*)`, file)[0]), &check); err != nil {
		t.Fatal(err)
	}
	output(t, command("", []string{"RUNCTL_LISTEN=" + addr}, filepath.Join(filepath.Dir(binary), check[0]), check[1:]...))
}
