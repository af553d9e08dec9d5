package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// A dsn is a server's settings, and what its parameters ask of TLS beyond them.
type dsn struct {
	*mysql.Config
	tls tlsSettings
}

const dbForms = "a SQLite file, mysql://user:pass@host:port/name, or user:pass@tcp(host:port)/name"

var (
	urlScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+]*://`)
	dsnForm   = regexp.MustCompile(`(^|@)(tcp[46]?|unix)\(|@(tcp|unix)?/`)
	// dsnQuery finds a DSN's parameters, though its password or a file's path
	// among them may hold a slash or a question mark.
	dsnQuery = regexp.MustCompile(`^(.*(?:\)|@|@tcp|@unix)/[^?]*)(?:\?(.*))?$`)
	// variableName matches what the driver can put after SET.
	variableName = regexp.MustCompile(`^[\w.@]+$`)
	// notAFile matches a mistyped server, such as host:3306 or PDO's mysql:host=…,
	// which must not become an empty SQLite database with a password in its name.
	notAFile = regexp.MustCompile(`^[^/]*[:@=]`)
)

// parseDB returns a server's settings, or else a SQLite file's path. The error
// completes a sentence, and quotes nothing of text but a parameter's name.
func parseDB(text string) (cfg *dsn, path string, err error) {
	switch scheme := strings.ToLower(urlScheme.FindString(text)); {
	case scheme == "mysql://", scheme == "mariadb://":
		cfg, err = parseURL(text)
	case scheme == "" && dsnForm.MatchString(text):
		cfg, err = parseDSN(splitDSN(text))
	case notAFile.MatchString(text):
		err = errors.New("must be " + dbForms)
	default:
		return nil, text, checkSQLitePath(text)
	}
	if err == nil && cfg.DBName == "" {
		err = errors.New("names no database: end it with /name")
	}
	return cfg, "", err
}

func checkSQLitePath(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return errors.New("is a folder: name a SQLite file in it")
	}
	if _, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) {
		return errors.New("names a SQLite file in a folder that does not exist: create the folder")
	}
	return nil
}

func parseURL(text string) (*dsn, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, errors.New("is not a valid mysql://user:pass@host:port/name URL: percent-encode any of / ? # % in the password")
	}
	host := u.Host
	if u.Port() == "" {
		host = strings.TrimSuffix(host, ":") + ":3306"
	}
	params, err := url.ParseQuery(u.RawQuery)
	if err != nil { // a parameter that is dropped could be the one that asks for TLS
		return nil, errors.New("has parameters that do not parse: separate them with &, and percent-encode any ; or % in them")
	}
	cfg, err := parseDSN("tcp("+host+")/"+url.PathEscape(strings.Trim(u.Path, "/")), params.Encode())
	if err != nil {
		return nil, err
	}
	cfg.User = u.User.Username()
	cfg.Passwd, _ = u.User.Password()
	return cfg, nil
}

func splitDSN(text string) (address, query string) {
	if match := dsnQuery.FindStringSubmatch(text); match != nil {
		return match[1], match[2]
	}
	return text, ""
}

// parseDSN takes the parameters for TLS, and gives the driver the rest.
func parseDSN(address, query string) (_ *dsn, err error) {
	var db dsn
	var rest []string
	for param := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(param, "=")
		taken, err := db.tls.parseParameter(name, value)
		if err != nil {
			return nil, err
		}
		if taken || param == "" {
			continue
		}
		if !driverAccepts(name, param) {
			return nil, fmt.Errorf("has the parameter %q, whose name or value go-sql-driver/mysql does not accept: correct it, or drop it", name)
		}
		rest = append(rest, param)
	}
	if len(rest) > 0 {
		address += "?" + strings.Join(rest, "&")
	}
	db.Config, err = mysql.ParseDSN(address)
	if err != nil {
		return nil, errors.New("is not a valid DSN: it must be " + dbForms + ", with known parameters")
	}
	return &db, nil
}

func driverAccepts(name, param string) bool {
	// The driver panics at strict, and would send password as SET PASSWORD.
	if !variableName.MatchString(name) || name == "strict" || strings.EqualFold(name, "password") {
		return false
	}
	_, err := mysql.ParseDSN("/?" + param)
	return err == nil
}

// explainBadParameter replaces a server's refusal with the names of the parameters
// that may have caused it. The driver sends all that it does not know in one SET
// statement, and the server's error may quote their values.
func explainBadParameter(cfg *mysql.Config, cause error) error {
	refusal, ok := errors.AsType[*mysql.MySQLError](cause)
	// The numbers are those of bad syntax, an unknown column or variable, and a bad scope, value or type.
	if !ok || cfg == nil || len(cfg.Params) == 0 || !slices.Contains([]uint16{1064, 1054, 1193, 1229, 1238, 1231, 1232}, refusal.Number) {
		return cause
	}
	return fmt.Errorf("--db has the parameters %q, which are not go-sql-driver/mysql's, and the server does not accept them all as variables (error %d): correct them, or drop them",
		slices.Sorted(maps.Keys(cfg.Params)), refusal.Number)
}
