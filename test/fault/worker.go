package fault

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// workerEnv makes a test binary a worker, and holds the URL of the API.
	workerEnv = "RUNCTL_FAULT_WORKER"
	// modelEnv holds the URL of the provider.
	modelEnv = "RUNCTL_FAULT_MODEL"
	// jobTTL is short, so that the jobs of killed workers come back soon.
	jobTTL = 2 * time.Second
)

// Main is the TestMain of a package that uses a [Rig], whose workers are that
// package's test binary.
func Main(m *testing.M) {
	api := os.Getenv(workerEnv)
	if api == "" {
		m.Run()
		return
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Fprintln(os.Stdout, "http://"+listener.Addr().String())
	w := woken{api: api, model: os.Getenv(modelEnv), http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}}
	go func() { panic((&http.Server{Handler: w, ReadHeaderTimeout: patience}).Serve(listener)) }()
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test's process has gone
}

// A workerProcess is a worker, as the test sees it.
type workerProcess struct {
	url  string
	kill func()
}

func startWorker(t *testing.T, api, model string) *workerProcess {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), workerEnv+"="+api, modelEnv+"="+model), os.Stderr
	_, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		t.Fatal("start a worker:", err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal("start a worker:", err)
	}
	kill := sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it cannot have been waited for
		_ = cmd.Wait()         // which reports the signal
	})
	t.Cleanup(kill)
	url, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal("start a worker:", err)
	}
	return &workerProcess{url: strings.TrimSpace(url), kill: kill}
}

// woken is the code of a worker process. It answers a wake, whose id is the path, once
// it has taken and worked one job.
type woken struct {
	api, model string
	http       *http.Client
}

func (w woken) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	take := obj{"wake_id": strings.TrimPrefix(r.URL.Path, "/"), "ttl_seconds": jobTTL.Seconds()}
	if got := w.call(request{path: "/v1/jobs/take", body: take, key: r.Header.Get("Idempotency-Key")}); got.status == http.StatusCreated {
		perToken := 20 * time.Millisecond
		if r.URL.Query().Get("slow") == "true" {
			perToken = jobTTL / 4
		}
		h := handler{woken: w, job: got.job()}
		defer h.attach()()
		h.work(perToken)
	}
}

// call retries until it has an answer.
func (w woken) call(req request) reply {
	for {
		if got, err := exchange(w.http, w.api, req); err == nil && got.status != http.StatusBadGateway {
			return got
		}
		time.Sleep(backoff) // as a real client does
	}
}
