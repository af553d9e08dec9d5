package wake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/runctl/runctl/internal/control"
	"github.com/runctl/runctl/internal/layout/places"
	"github.com/runctl/runctl/internal/wordpress"
)

const (
	connectTimeout = 3 * time.Second
	// replyTimeout is long because a receiver may answer after its job, and stop if we hang up.
	replyTimeout = time.Hour
	maxCause     = 300
)

// A Sender posts wakes as Standard Webhooks messages.
type Sender struct {
	install *wordpress.Install
	url     string
	signers []*standardwebhooks.Webhook
	client  *http.Client
}

// NewSender returns a Sender for a URL that may have {site} and {home}. Unless connect
// is empty, it is the address to dial in place of the URL's.
func NewSender(ctx context.Context, install *wordpress.Install, wakeURL, connect string, keys []string) (*Sender, error) {
	if strings.Contains(wakeURL, "{home}") {
		if _, err := install.HomeURL(ctx, install.Main()); err != nil {
			return nil, fmt.Errorf("--wake-url needs the site's address, but %w: give the whole URL", err)
		}
	}
	dialer := &net.Dialer{Timeout: connectTimeout}
	// A kept connection that the site has closed would fail a wake, and would hold one of its processes.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, TLSHandshakeTimeout: connectTimeout, DisableKeepAlives: true}
	if connect != "" {
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, network, connect)
		}
	}
	s := &Sender{install: install, url: wakeURL, client: &http.Client{
		Transport: transport, Timeout: replyTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, key := range keys {
		signer, err := standardwebhooks.NewWebhookRaw([]byte(key))
		if err != nil {
			return nil, err
		}
		s.signers = append(s.signers, signer)
	}
	return s, nil
}

// A reply is how a wake's request ended. It matters only if no take came first.
type reply struct {
	result control.WakeResult
	cause  string
}

func (s *Sender) send(ctx context.Context, wake places.Wake) reply {
	req, err := s.request(ctx, wake)
	if err != nil {
		return replyOf(control.WakeUnanswered, "%v", err)
	}
	resp, err := s.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok { // its own text has the URL, which may hold a secret
		return replyOf(control.WakeUnanswered, "%s did not answer: %v", req.URL.Host, failed.Err)
	}
	defer resp.Body.Close()
	switch target, err := resp.Location(); {
	case resp.StatusCode/100 == 2:
		return replyOf(control.WakeIgnored, "%s answered %d, and took no job", req.URL.Host, resp.StatusCode)
	case resp.StatusCode/100 == 3 && err == nil:
		return replyOf(control.WakeRefused, "%s answered %d, a redirect to %s, which is not followed", req.URL.Host, resp.StatusCode, target.Redacted())
	}
	return replyOf(control.WakeRefused, "%s answered %d %s%s", req.URL.Host, resp.StatusCode, http.StatusText(resp.StatusCode), errorCode(resp.Body))
}

var codeField = regexp.MustCompile(`^\s*\{\s*"code"\s*:\s*"(\w{1,64})"`)

// errorCode returns the code of an error from WordPress's REST API, ready to be appended.
// Nothing else of a reply is repeated.
func errorCode(body io.Reader) string {
	start, _ := io.ReadAll(io.LimitReader(body, 128)) // what came is enough
	if match := codeField.FindSubmatch(start); match != nil {
		return " (" + string(match[1]) + ")"
	}
	return ""
}

func replyOf(result control.WakeResult, format string, args ...any) reply {
	return reply{result, strings.ToValidUTF8(fmt.Sprintf("%.*s", maxCause, fmt.Sprintf(format, args...)), "")}
}

func (s *Sender) request(ctx context.Context, wake places.Wake) (*http.Request, error) {
	site, err := s.install.Site(ctx, wake.Site)
	var home string
	if err == nil && strings.Contains(s.url, "{home}") {
		home, err = s.install.HomeURL(ctx, site)
	}
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	body := fmt.Appendf(nil, `{"type":"job.ready","timestamp":%q,"data":{"site":%d}}`, now.Format(time.RFC3339), site.ID)
	target := strings.NewReplacer("{site}", strconv.FormatInt(site.ID, 10), "{home}", home).Replace(s.url)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("--wake-url is no URL once the site's home is filled in")
	}
	signatures := make([]string, len(s.signers))
	for i, signer := range s.signers {
		if signatures[i], err = signer.Sign(wake.ID, now, body); err != nil {
			return nil, err
		}
	}
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"runctl"}, "Webhook-Id": {wake.ID},
		"Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {strings.Join(signatures, " ")},
	}
	return req, nil
}
