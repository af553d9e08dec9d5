package php_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"
)

// startFaults starts a proxy that PHP scripts through its base URL. The nth
// request under /ID/drop,busy meets the nth fault, and later ones pass.
// GET /ID gives the number of requests so far. An attach is not counted, and
// passes unless the script starts with "unattached". GET /words and /silence are models.
func startFaults(t *testing.T, serverURL string) string {
	t.Helper()
	target, err := url.Parse(serverURL)
	if err != nil {
		t.Fatal(err)
	}
	upstream := httputil.NewSingleHostReverseProxy(target)

	var mu sync.Mutex
	seen := map[string]int{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{id}", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprint(w, seen[r.PathValue("id")])
	})
	mux.HandleFunc("GET /words", streamWords)
	mux.HandleFunc("GET /silence", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/{id}/{script}/", func(w http.ResponseWriter, r *http.Request) {
		id, script := r.PathValue("id"), r.PathValue("script")
		server := http.StripPrefix("/"+id+"/"+script, upstream)
		if strings.HasSuffix(r.URL.Path, "/attach") {
			if strings.HasPrefix(script, "unattached") {
				panic(http.ErrAbortHandler)
			}
			server.ServeHTTP(w, r)
			return
		}
		mu.Lock()
		n := seen[id]
		seen[id]++
		mu.Unlock()

		fault := "pass"
		if faults := strings.Split(script, ","); n < len(faults) {
			fault = faults[n]
		}
		inject(t, fault, server, w, r)
	})
	proxy := httptest.NewServer(mux)
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// streamWords stands in for a model that a handler calls by itself.
func streamWords(w http.ResponseWriter, _ *http.Request) {
	for range 300 {
		fmt.Fprint(w, "word ")
		_ = http.NewResponseController(w).Flush() // the handler may have hung up
	}
}

func inject(t *testing.T, fault string, server http.Handler, w http.ResponseWriter, r *http.Request) {
	// commit lets the server finish the call, and keeps its reply from the caller.
	commit := func() []byte {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		return reply.Body.Bytes()
	}
	unavailable := func(code, retryAfter string) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprintf(w, `{"code":%q,"detail":"injected","request_id":"fault"}`, code)
	}

	switch fault {
	case "pass", "unattached":
		server.ServeHTTP(w, r)
	case "drop":
		commit()
		panic(http.ErrAbortHandler)
	case "cut":
		body := commit()
		w.Write(body[:len(body)/2])
	case "gateway":
		commit()
		http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
	case "unknown":
		commit()
		unavailable("outcome_unknown", "0")
	case "busy":
		unavailable("storage_unavailable", "1")
	case "maintenance":
		unavailable("storage_unavailable", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
	case "redirect":
		http.Redirect(w, r, r.URL.Path, http.StatusTemporaryRedirect)
	default:
		t.Errorf("unknown fault %q", fault)
	}
}
