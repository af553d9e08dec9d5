package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// A tlsMode is one of MySQL's values of ssl-mode. Each is stricter than the last.
type tlsMode int

const (
	tlsDisabled tlsMode = iota
	tlsPreferred
	tlsRequired
	tlsVerifyCA
	tlsVerifyIdentity
)

// tlsParameters has the parameters of other clients and of the driver, folded, with
// the least and the most strict mode that each agrees with.
var tlsParameters = []struct {
	least, most tlsMode
	settings    string
}{
	{tlsDisabled, tlsDisabled, "sslmode=disabled sslmode=disable ssl=false ssl=0 usessl=false usessl=0 tls=false"},
	{tlsDisabled, tlsPreferred, "allowfallbacktoplaintext=true"},
	{tlsDisabled, tlsRequired, "verifyservercertificate=false verifyservercertificate=0"},
	{tlsDisabled, tlsVerifyIdentity, "requiressl=false requiressl=0 allowfallbacktoplaintext=false"},
	{tlsPreferred, tlsVerifyIdentity, "sslmode=preferred sslmode=prefer sslmode=allow tls=preferred"},
	{tlsRequired, tlsRequired, `sslaccept=acceptinvalidcerts ssl={"rejectunauthorized":false} tls=skipverify`},
	{tlsRequired, tlsVerifyIdentity, "sslmode=required sslmode=require ssl=true ssl=1 usessl=true usessl=1 requiressl=true requiressl=1"},
	{tlsVerifyCA, tlsVerifyIdentity, "sslmode=verifyca verifyservercertificate=true verifyservercertificate=1"},
	{tlsVerifyIdentity, tlsVerifyIdentity, `sslmode=verifyidentity sslmode=verifyfull sslaccept=strict ssl={"rejectunauthorized":true} sslrootcert=system tls=true`},
}

func fold(text string) string {
	return strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(text))
}

// tlsSettings collect what is asked of TLS to the database.
type tlsSettings struct {
	// The settings named floor and ceiling, if any, ask for at least and at most these modes.
	least, most    tlsMode
	floor, ceiling string
	// caFile holds the authorities, and caName is the setting that gave it.
	caFile, caName string
}

func (s *tlsSettings) demand(name string, least, most tlsMode) {
	if least > s.least {
		s.least, s.floor = least, name
	}
	if s.ceiling == "" || most < s.most {
		s.most, s.ceiling = most, name
	}
}

// parseParameter reports whether a parameter is one for TLS that the driver must not see.
// The error completes a sentence about --db.
func (s *tlsSettings) parseParameter(name, escaped string) (bool, error) {
	value, _ := url.QueryUnescape(escaped) // a bad escape gives an empty value, which is unknown
	ours, known := name != "tls" && name != "allowFallbackToPlaintext", false
	for _, p := range tlsParameters {
		if slices.Contains(strings.Fields(p.settings), fold(name+"="+value)) {
			s.demand(name, p.least, p.most)
			return ours, nil
		}
		known = known || strings.Contains(" "+p.settings, " "+fold(name)+"=")
	}
	switch {
	case value != "" && (fold(name) == "sslca" || fold(name) == "sslrootcert"):
		return true, s.setCA(name, value)
	case known && ours:
		return true, fmt.Errorf("has the parameter %s with an unknown value: ask with ssl-mode, as DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", name)
	}
	return false, nil
}

func (s *tlsSettings) setCA(name, file string) error {
	if s.caFile != "" && s.caFile != file {
		return fmt.Errorf("has two authorities: %s and %s name different files, so drop one", s.caName, name)
	}
	s.caFile, s.caName = file, name
	s.demand(name, tlsVerifyCA, tlsVerifyIdentity)
	return nil
}

// apply sets cfg's TLS to the least strict mode that agrees with every setting and
// with --db-ca, which may be empty. If none asks for TLS, it leaves cfg as it is.
func (s *tlsSettings) apply(cfg *mysql.Config, caFlag string) error {
	if caFlag != "" {
		if err := s.setCA("--db-ca", caFlag); err != nil {
			return fmt.Errorf("--db %w", err)
		}
	}
	mode := s.least
	// wp-config.php may ask for the name to be checked. So does the lack of a
	// private authority, since a public one gives anyone a certificate.
	if cfg.TLSConfig == "true" || (mode == tlsVerifyCA && s.caFile == "") {
		mode = tlsVerifyIdentity
	}
	switch {
	case s.least == tlsDisabled:
		return nil
	case s.least > s.most:
		return fmt.Errorf("the database's TLS settings contradict each other: %s asks for more than %s allows, so drop one", s.floor, s.ceiling)
	case mode >= tlsVerifyCA && cfg.Net == "unix":
		return errors.New("the database is reached by a socket, where no certificate is checked: connect over TCP, or drop --db-ca and the TLS parameters of --db")
	}
	secure := &tls.Config{InsecureSkipVerify: mode < tlsVerifyIdentity} // the driver adds the host's name
	if s.caFile != "" {
		pem, err := os.ReadFile(s.caFile)
		if err != nil {
			return fmt.Errorf("%s: %w", s.caName, err)
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s: %s holds no PEM certificate", s.caName, s.caFile)
		}
	}
	if mode == tlsVerifyCA { // crypto/tls has no switch that skips only the check of the name
		secure.VerifyConnection = func(state tls.ConnectionState) error {
			opts := x509.VerifyOptions{Roots: secure.RootCAs, Intermediates: x509.NewCertPool()}
			for _, cert := range state.PeerCertificates[1:] {
				opts.Intermediates.AddCert(cert)
			}
			_, err := state.PeerCertificates[0].Verify(opts)
			return err
		}
	}
	cfg.TLS = secure
	cfg.TLSConfig = ""
	cfg.AllowFallbackToPlaintext = mode == tlsPreferred
	return nil
}
