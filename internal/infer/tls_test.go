package infer

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/model"
)

func TestTLSToAProvider(t *testing.T) {
	for name, c := range map[string]struct {
		http2, trusted bool
		// protocol is that of the request, and empty if none may arrive.
		protocol string
	}{
		"HTTP/2":               {http2: true, trusted: true, protocol: "HTTP/2.0"},
		"HTTP/1.1":             {trusted: true, protocol: "HTTP/1.1"},
		"an unknown authority": {http2: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			arrived := make(chan *http.Request, 1)
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				arrived <- r
				w.Header().Set("Content-Type", "text/event-stream")
				w.Write([]byte(hello + stop))
			}))
			server.EnableHTTP2 = c.http2
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.StartTLS()
			defer server.Close()

			transport := newTransport()
			defer transport.CloseIdleConnections()
			if c.trusted {
				transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
				transport.TLSClientConfig.RootCAs.AddCert(server.Certificate())
			}
			request, err := newProviderRequest(Origins{server.URL}, server.URL+"/v1/chat/completions", map[string]string{"Authorization": "Bearer key"}, []byte(prompt))
			if err != nil {
				t.Fatal(err)
			}
			e := exchange{transport: transport, request: request, idleTimeout: idleTimeout, show: func(model.Delta) bool { return true }}
			reply, failed := e.try(t.Context())

			if c.protocol == "" {
				if failed == nil || failed.result != unreachable || !strings.Contains(failed.message, "certificate") || len(arrived) > 0 {
					t.Errorf("got %+v, and the provider got %d requests", failed, len(arrived))
				}
				return
			}
			if failed != nil || !strings.Contains(string(reply), "Hello, you") {
				t.Fatalf("got %s and %+v", reply, failed)
			}
			if r := <-arrived; r.Proto != c.protocol || r.Header.Get("Authorization") != "Bearer key" {
				t.Errorf("the provider got %s with %v", r.Proto, r.Header)
			}
		})
	}
}
