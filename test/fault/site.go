package fault

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	wakeLimit = 3
	workers   = 4
)

// A site stands for the web server of the site that has conversations. It passes wakes
// to worker processes, and their calls to the replicas, and so sees all that they do.
type site struct {
	rig     *Rig
	id      string
	url     string
	workers [workers]atomic.Pointer[workerProcess]
	log     *workLog
	// background has the deliveries that outlast their wake's request.
	background sync.WaitGroup

	deliveries, calls, scripted atomic.Int64
	// onWake, if set, handles wakes in place of [site.deliver].
	onWake atomic.Pointer[func(wake)]
	// onEvent, if set, is called once a worker's event is stored, before the worker hears so.
	onEvent atomic.Pointer[func(worker int)]
	// onAttach, if set, handles the next attach. Its context ends when the worker hangs up.
	onAttach atomic.Pointer[func(context.Context, request)]
	// onModelCall, if set, is told of each replica that has taken a job over for a model call.
	onModelCall atomic.Pointer[func(*replica)]
}

// A wake is a request for a worker.
type wake struct {
	id   string
	from *replica
	// hungUp is closed when the sender stops waiting for an answer.
	hungUp <-chan struct{}
	// slow has its worker take longer over the job.
	slow bool
}

func (r *Rig) startSite() *site {
	s, mux := &site{rig: r, id: "1", log: newWorkLog()}, http.NewServeMux()
	if r.onWordPress() {
		s.id = "2"
	}
	mux.HandleFunc("/wake/{replica}/"+s.id, s.receive) // the other sites have no workers, and so get 404
	mux.HandleFunc("/worker/{worker}/{path...}", s.forward)
	mux.HandleFunc("/worker/{worker}/v1/runs/{run}/attach", s.forwardAttach)
	mux.HandleFunc("/worker/{worker}/effects/{message}", func(_ http.ResponseWriter, r *http.Request) { s.log.affected(r.PathValue("message")) })
	server := httptest.NewServer(mux)
	r.t.Cleanup(func() { // which runs after the workers and replicas have been killed
		server.Close()
		s.background.Wait()
	})
	s.url = server.URL
	for i := range s.workers {
		s.startWorker(i)
	}
	return s
}

func (s *site) startWorker(i int) {
	s.workers[i].Store(startWorker(s.rig.t, fmt.Sprint(s.url, "/worker/", i), s.rig.provider.ChatURL()))
}

func (s *site) wakeURL(replica int) string { return fmt.Sprintf("%s/wake/%d/{site}", s.url, replica) }

func (s *site) receive(_ http.ResponseWriter, r *http.Request) {
	_ = json.NewDecoder(r.Body).Decode(new(any)) // only once the body is read does the server notice a hang-up
	from, _ := strconv.Atoi(r.PathValue("replica"))
	w := wake{id: r.Header.Get("Webhook-Id"), from: s.rig.replicas[from], hungUp: r.Context().Done()}
	s.log.woken(w.id)
	if handle := s.onWake.Load(); handle != nil {
		(*handle)(w)
	} else {
		s.deliver(w)
	}
}

// deliver returns when the next worker has dealt with a wake, or has died.
func (s *site) deliver(w wake) {
	n := s.deliveries.Add(1)
	_, _ = exchange(http.DefaultClient, s.workers[n%workers].Load().url, request{path: fmt.Sprint("/", w.id, "?slow=", w.slow), body: obj{}, key: fmt.Sprint("delivery-", n)})
}

func (s *site) nextReplica() *replica { return s.rig.pick(int(s.calls.Add(1))) }

// forwardAttach keeps a connection to a replica for as long as the worker keeps its own.
func (s *site) forwardAttach(w http.ResponseWriter, r *http.Request) {
	req, ok := s.readCall(r)
	if !ok {
		return
	}
	if handle := s.onAttach.Swap(nil); handle != nil {
		(*handle)(r.Context(), req)
		return
	}
	_ = http.NewResponseController(w).Flush() // the worker goes on, whatever becomes of this
	s.attach(r.Context(), req)
	<-r.Context().Done()
}

// attach opens a worker's connection on the next replica, which lasts until ctx ends.
// It returns the reply's status, or 0 if there is none.
func (s *site) attach(ctx context.Context, req request) (status int) {
	url := s.nextReplica().url.Load()
	if url == nil {
		return 0
	}
	resp, err := req.send(ctx, s.rig.streams, *url)
	if err != nil {
		return 0
	}
	context.AfterFunc(ctx, func() { _ = resp.Body.Close() })
	return resp.StatusCode
}

// readCall reports false if the worker was killed while it wrote.
func (s *site) readCall(r *http.Request) (req request, ok bool) {
	req = request{
		path: strings.TrimPrefix(r.URL.Path, "/worker/"+r.PathValue("worker")), site: s.id, key: r.Header.Get("Idempotency-Key"),
		owner: r.Header.Get("Runctl-Owner"), workspace: r.Header.Get("Runctl-Workspace"),
	}
	body, err := io.ReadAll(r.Body) // only once the body is read does the server notice a hang-up
	if err != nil {
		return req, false
	}
	err = json.Unmarshal(body, &req.body)
	return req, err == nil
}

// forward tries a worker's call once, on the next replica. It answers 502 unless that did.
func (s *site) forward(w http.ResponseWriter, r *http.Request) {
	req, ok := s.readCall(r)
	if !ok {
		return
	}
	sent, to := time.Now(), s.nextReplica()
	got, result := s.rig.try(to, req)
	if err := s.log.record(req, sent, got, result); err != nil && s.rig.t.Context().Err() == nil {
		s.rig.t.Error(err)
	}
	if result != answered {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	if hook := s.onEvent.Load(); hook != nil && got.status == http.StatusCreated && req.body["seq"] != nil {
		worker, _ := strconv.Atoi(r.PathValue("worker"))
		(*hook)(worker)
	}
	if hook := s.onModelCall.Load(); hook != nil && got.status == http.StatusAccepted {
		(*hook)(to)
	}
	w.WriteHeader(got.status)
	_, _ = w.Write(got.body) // the worker may have been killed
}
