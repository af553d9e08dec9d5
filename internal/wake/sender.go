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

	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/wordpress"
)

const (
	connectTimeout = 3 * time.Second
	// replyTimeout is long because a receiver may answer after its job, and stop if we hang up.
	replyTimeout = time.Hour
	maxCause     = 300
	// jobReady is the type of every wake but a test.
	jobReady = "job.ready"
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

// A Reply is how a wake's request ended. It matters only if no take came first.
type Reply struct {
	// Status is 0 if no answer came.
	Status int
	// Code is that of an error from WordPress's REST API, and Location a redirect's target.
	// Nothing else of an answer is kept.
	Code, Location string
	// Cause says all that in a sentence.
	Cause string
}

// Delivered reports whether the site answered with a success.
func (r Reply) Delivered() bool { return r.Status/100 == 2 }

func (r Reply) result() result {
	switch {
	case r.Status == 0:
		return unanswered
	case r.Delivered():
		return ignored
	}
	return refused
}

// Test sends a site a wake that is good for no job, and returns its id.
func (s *Sender) Test(ctx context.Context, site int64) (string, Reply) {
	ctx, cancel := context.WithTimeout(ctx, life)
	defer cancel()
	wake := Wake{ID: record.NewID("wake_"), Site: site}
	return wake.ID, s.send(ctx, "wake.test", wake)
}

func (s *Sender) send(ctx context.Context, messageType string, wake Wake) Reply {
	req, err := s.request(ctx, messageType, wake)
	if err != nil {
		return Reply{Cause: short(err.Error())}
	}
	resp, err := s.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok { // its own text has the URL, which may hold a secret
		return Reply{Cause: short(fmt.Sprintf("%s did not answer: %v", req.URL.Host, failed.Err))}
	}
	defer resp.Body.Close()
	r := Reply{Status: resp.StatusCode, Cause: fmt.Sprintf("%s answered %d", req.URL.Host, resp.StatusCode)}
	switch target, err := resp.Location(); {
	case r.Delivered():
		if messageType == jobReady {
			r.Cause += ", and took no job"
		}
	case r.Status/100 == 3 && err == nil:
		r.Location = short(target.Redacted())
		r.Cause += ", a redirect to " + r.Location + ", which is not followed"
	default:
		r.Code = errorCode(resp.Body)
		r.Cause += " " + http.StatusText(r.Status)
		if r.Code != "" {
			r.Cause += " (" + r.Code + ")"
		}
	}
	return r
}

var codeField = regexp.MustCompile(`^\s*\{\s*"code"\s*:\s*"(\w{1,64})"`)

// errorCode returns the code of an error from WordPress's REST API, or "".
func errorCode(body io.Reader) string {
	start, _ := io.ReadAll(io.LimitReader(body, 128)) // what came is enough
	if match := codeField.FindSubmatch(start); match != nil {
		return string(match[1])
	}
	return ""
}

func short(text string) string { return strings.ToValidUTF8(fmt.Sprintf("%.*s", maxCause, text), "") }

func (s *Sender) request(ctx context.Context, messageType string, wake Wake) (*http.Request, error) {
	site, err := s.install.Site(ctx, wake.Site)
	var home string
	if err == nil && strings.Contains(s.url, "{home}") {
		home, err = s.install.HomeURL(ctx, site)
	}
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	body := fmt.Appendf(nil, `{"type":%q,"timestamp":%q,"data":{"site":%d}}`, messageType, now.Format(time.RFC3339), site.ID)
	target := strings.NewReplacer("{site}", strconv.FormatInt(site.ID, 10), "{home}", home).Replace(s.url)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("--wake-url is no URL once the site's home is filled in")
	}
	signatures := make([]string, len(s.signers))
	for i, signer := range s.signers {
		signatures[i], err = signer.Sign(wake.ID, now, body)
		if err != nil {
			return nil, err
		}
	}
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"runctl"}, "Webhook-Id": {wake.ID},
		"Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {strings.Join(signatures, " ")},
	}
	return req, nil
}
