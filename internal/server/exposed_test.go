package server

import (
	"bytes"
	"net"
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

func TestWarnsBeyondLoopbackWithoutTLS(t *testing.T) {
	t.Parallel()
	for ip, exposed := range map[string]bool{"127.0.0.1": false, "127.0.1.1": false, "::1": false, "0.0.0.0": true, "::": true, "192.0.2.7": true} {
		for _, secure := range []bool{false, true} {
			var log bytes.Buffer
			warnIfExposed(zerolog.New(&log), net.ParseIP(ip), secure)
			if warned := strings.Contains(log.String(), "--tls-cert"); warned != (exposed && !secure) {
				t.Errorf("%s, TLS %t: logged %q", ip, secure, &log)
			}
		}
	}
}
