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

// A tlsRange is the modes that agree with a setting.
type tlsRange struct{ least, most tlsMode }

func atLeast(mode tlsMode) tlsRange { return tlsRange{mode, tlsVerifyIdentity} }

var (
	anyTLS       = atLeast(tlsDisabled)
	noTLS        = tlsRange{tlsDisabled, tlsDisabled}
	uncheckedTLS = tlsRange{tlsRequired, tlsRequired}
)

// A tlsParameter is the values of a parameter, folded, and those to suggest.
type tlsParameter struct {
	values  map[string]tlsRange
	suggest string
}

func tlsSwitch(on, off tlsRange) tlsParameter {
	return tlsParameter{map[string]tlsRange{"true": on, "1": on, "false": off, "0": off}, "true or false"}
}

// tlsParameters are those of other clients, by folded name.
var tlsParameters = map[string]tlsParameter{
	"sslmode": {map[string]tlsRange{
		"disabled": noTLS, "disable": noTLS,
		"preferred": atLeast(tlsPreferred), "prefer": atLeast(tlsPreferred), "allow": atLeast(tlsPreferred),
		"required": atLeast(tlsRequired), "require": atLeast(tlsRequired),
		"verifyca":       atLeast(tlsVerifyCA),
		"verifyidentity": atLeast(tlsVerifyIdentity), "verifyfull": atLeast(tlsVerifyIdentity),
	}, "DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY"},
	"ssl": {map[string]tlsRange{
		"true": atLeast(tlsRequired), "1": atLeast(tlsRequired), "false": noTLS, "0": noTLS,
		`{"rejectunauthorized":true}`: atLeast(tlsVerifyIdentity), `{"rejectunauthorized":false}`: uncheckedTLS,
	}, "true or false"},
	"sslaccept": {map[string]tlsRange{
		"strict": atLeast(tlsVerifyIdentity), "acceptinvalidcerts": uncheckedTLS,
	}, "strict or accept_invalid_certs"},
	"usessl":                  tlsSwitch(atLeast(tlsRequired), noTLS),
	"requiressl":              tlsSwitch(atLeast(tlsRequired), anyTLS),
	"verifyservercertificate": tlsSwitch(atLeast(tlsVerifyCA), tlsRange{tlsDisabled, tlsRequired}),
}

// driverTLS is the values of the driver's own tls parameter.
var driverTLS = map[string]tlsRange{
	"": anyTLS, "false": noTLS, "preferred": atLeast(tlsPreferred), "skip-verify": uncheckedTLS, "true": atLeast(tlsVerifyIdentity),
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

func fold(text string) string { return separators.Replace(strings.ToLower(text)) }

// A tlsConstraint is what one setting, known by its name, asks for.
type tlsConstraint struct {
	name string
	tlsRange
}

// tlsSettings collect what is asked of TLS to the database.
type tlsSettings struct {
	// constraints are those that the driver does not know, and driver are its own.
	constraints, driver []tlsConstraint
	// caFile holds the authorities, and caName is the setting that gave it.
	caFile, caName string
}

// parseParameter reports whether a parameter is one for TLS that the driver does not know.
// The error completes a sentence about --db.
func (s *tlsSettings) parseParameter(name, escaped string) (bool, error) {
	parameter, known := tlsParameters[fold(name)]
	if !known && fold(name) != "sslca" && fold(name) != "sslrootcert" {
		return false, nil
	}
	value, err := url.QueryUnescape(escaped)
	switch {
	case err != nil || value == "":
		return true, fmt.Errorf("has the parameter %s with an empty or badly escaped value: correct it, or drop it", name)
	case known:
		modes, ok := parameter.values[fold(value)]
		if !ok {
			return true, fmt.Errorf("has the parameter %s with an unknown value: give %s", name, parameter.suggest)
		}
		s.constraints = append(s.constraints, tlsConstraint{name, modes})
	case value == "system": // PostgreSQL's word for the system's authorities
		s.constraints = append(s.constraints, tlsConstraint{name, atLeast(tlsVerifyIdentity)})
	default:
		if !s.setCA(name, value) {
			return true, fmt.Errorf("has the parameters %s and %s, which name different files: drop one", s.caName, name)
		}
	}
	return true, nil
}

// addDriverParameters notes the driver's own parameters, which the others must agree with.
func (s *tlsSettings) addDriverParameters(cfg *mysql.Config) {
	s.driver = append(s.driver, tlsConstraint{"tls", driverTLS[cfg.TLSConfig]})
	if cfg.AllowFallbackToPlaintext && cfg.TLSConfig != "preferred" {
		s.driver = append(s.driver, tlsConstraint{"allowFallbackToPlaintext", tlsRange{tlsDisabled, tlsPreferred}})
	}
}

// setCA reports false if another file is named already.
func (s *tlsSettings) setCA(name, file string) bool {
	if s.caFile != "" && s.caFile != file {
		return false
	}
	s.caFile, s.caName = file, name
	s.constraints = append(s.constraints, tlsConstraint{name, atLeast(tlsVerifyCA)})
	return true
}

// mode returns the least strict mode that agrees with every setting.
func (s *tlsSettings) mode() (tlsMode, error) {
	floor, ceiling := tlsConstraint{tlsRange: anyTLS}, tlsConstraint{tlsRange: anyTLS}
	for _, constraint := range slices.Concat(s.constraints, s.driver) {
		if constraint.least > floor.least {
			floor = constraint
		}
		if constraint.most < ceiling.most {
			ceiling = constraint
		}
	}
	if floor.least > ceiling.most {
		return 0, fmt.Errorf("the database's TLS settings contradict each other: %s asks for more than %s allows, so drop one", floor.name, ceiling.name)
	}
	return floor.least, nil
}

// apply sets cfg's TLS from the settings and --db-ca, which may be empty. With
// neither, it leaves cfg as it is. It never makes cfg less strict.
func (s *tlsSettings) apply(cfg *mysql.Config, caFlag string) error {
	if caFlag != "" && !s.setCA("--db-ca", caFlag) {
		return fmt.Errorf("--db-ca and the parameter %s of --db name different files: drop one", s.caName)
	}
	if len(s.constraints) == 0 {
		return nil
	}
	mode, err := s.mode()
	if err != nil {
		return err
	}
	// wp-config.php may ask for the name to be checked. So does the lack of a
	// private authority, since a public one gives anyone a certificate.
	if cfg.TLSConfig == "true" || (mode == tlsVerifyCA && s.caFile == "") {
		mode = tlsVerifyIdentity
	}
	if mode >= tlsVerifyCA && cfg.Net == "unix" {
		return errors.New("the database is reached by a socket, where no certificate is checked: connect over TCP, or drop --db-ca and the TLS parameters of --db")
	}
	roots, err := s.roots()
	if err != nil {
		return err
	}
	cfg.TLS, cfg.TLSConfig, cfg.AllowFallbackToPlaintext = tlsConfig(mode, roots), "", mode == tlsPreferred
	return nil
}

// roots returns nil for the system's authorities.
func (s *tlsSettings) roots() (*x509.CertPool, error) {
	if s.caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(s.caFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.caName, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s: %s holds no PEM certificate", s.caName, s.caFile)
	}
	return roots, nil
}

func tlsConfig(mode tlsMode, roots *x509.CertPool) *tls.Config {
	switch mode {
	case tlsDisabled:
		return nil
	case tlsVerifyIdentity:
		return &tls.Config{RootCAs: roots} // the driver adds the host's name
	case tlsVerifyCA:
		// crypto/tls has no switch that skips only the check of the name.
		return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
			opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
			for _, cert := range state.PeerCertificates[1:] {
				opts.Intermediates.AddCert(cert)
			}
			_, err := state.PeerCertificates[0].Verify(opts)
			return err
		}}
	}
	return &tls.Config{InsecureSkipVerify: true}
}
