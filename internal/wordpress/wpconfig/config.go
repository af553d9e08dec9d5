// Package wpconfig reads a site's database settings from its wp-config.php,
// without PHP and without side effects.
//
// It follows the file as PHP would, as far as wp-settings.php, but knows only
// the small part of the language that configuration is written in. Anything
// else has an unknown value. What is computed from an unknown value, or set
// under an unknown condition, is unknown in turn, and asking for such a setting
// is an error that says where the doubt arose. Errors never quote a value.
package wpconfig

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// Config holds what a wp-config.php sets. Each method fails only for the
// settings that it needs.
type Config struct {
	path    string
	state   *state
	sockets []string // where the server that "localhost" names may listen
}

// Read follows the file at path and those that it includes. lookupEnv stands in
// for PHP's environment, as [os.LookupEnv] does. Read fails only if that one
// file cannot be read or is not PHP.
func Read(path string, lookupEnv func(string) (string, bool)) (*Config, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	in := newInterpreter(wordPressRoot(filepath.Dir(path)), filepath.EvalSymlinks, lookupEnv)
	program, err := in.parseFile(path)
	if err != nil {
		return nil, err
	}
	in.runFile(program)
	return &Config{path: path, state: &in.state, sockets: usualSockets}, nil
}

// Flags of mysqli_real_connect.
const (
	clientSSL              = 1 << 11
	clientVerifyServerCert = 1 << 30
	clientDontVerify       = 1 << 6
)

// Database returns the server, account and database that WordPress connects
// to, and its choice of TLS. The character set is left to [Config.Charset].
func (c *Config) Database() (*mysql.Config, error) {
	const fix = "pass --db"
	cfg := mysql.NewConfig()
	var host string
	for _, field := range []struct {
		name string
		into *string
	}{{"DB_NAME", &cfg.DBName}, {"DB_USER", &cfg.User}, {"DB_PASSWORD", &cfg.Passwd}, {"DB_HOST", &host}} {
		var err error
		*field.into, err = c.text(field.name, c.state.constant(field.name), fix)
		if err != nil {
			return nil, err
		}
	}
	if cfg.DBName == "" {
		return nil, invalid("DB_NAME", c.state.constant("DB_NAME"), "is empty", fix)
	}
	var ok bool
	cfg.Net, cfg.Addr, ok = address(host, c.sockets)
	if !ok {
		return nil, invalid("DB_HOST", c.state.constant("DB_HOST"), "is not host, host:port, [address]:port or localhost:/socket", fix)
	}

	b := c.state.constant("MYSQL_CLIENT_FLAGS")
	if b == nil {
		return cfg, nil
	}
	if _, err := c.text("MYSQL_CLIENT_FLAGS", b, fix); err != nil {
		return nil, err
	}
	if flags := toInt(b.value); flags&clientSSL != 0 && cfg.Net == "tcp" {
		// WordPress gives mysqli no certificate authority, and without one
		// mysqli checks the certificate only when told to.
		cfg.TLSConfig = "skip-verify"
		if flags&clientVerifyServerCert != 0 {
			cfg.TLSConfig = "true"
		}
	}
	return cfg, nil
}

var identifier = regexp.MustCompile(`^\w*$`)

// TablePrefix returns $table_prefix, which holds only letters, digits and
// underscores, and may be empty.
func (c *Config) TablePrefix() (string, error) {
	const name, fix = "$table_prefix", "pass --table-prefix"
	b := c.state.globals.get("table_prefix")
	prefix, err := c.text(name, b, fix)
	if err == nil && !identifier.MatchString(prefix) {
		return "", invalid(name, b, "may hold only letters, digits and underscores", fix)
	}
	return prefix, err
}

// Charset returns the character set of WordPress's connections, in lower case.
// It is empty when WordPress gets the server's default.
func (c *Config) Charset() (string, error) {
	const name, fix = "DB_CHARSET", "pass --db with a charset parameter"
	b := c.state.constant(name)
	if b == nil {
		network := c.state.constant("MULTISITE")
		if network == nil {
			return "", nil
		}
		if _, err := c.text("MULTISITE", network, fix); err != nil || !truthy(network.value) {
			return "", err
		}
		return "utf8mb4", nil
	}
	charset, err := c.text(name, b, fix)
	switch lower := strings.ToLower(charset); {
	case !identifier.MatchString(charset):
		return "", invalid(name, b, "is not the name of a character set, such as utf8mb4", fix)
	case charset == "utf8": // WordPress upgrades this spelling, and no other
		charset = "utf8mb4"
	case lower == "utf8":
		charset = "utf8mb3"
	case lower == "utf8mb3": // PHP does not know the name, and WordPress goes on without one
		charset = ""
	default:
		charset = lower
	}
	return charset, err
}

// NamesUTF8MB3 reports whether DB_CHARSET is utf8 or utf8mb3, in any letter case.
func (c *Config) NamesUTF8MB3() bool {
	charset, _ := c.text("DB_CHARSET", c.state.constant("DB_CHARSET"), "") // Charset reports the error
	return strings.EqualFold(charset, "utf8") || strings.EqualFold(charset, "utf8mb3")
}

// APIKey returns RUNCTL_API_KEY, the key of the plugin. ok is false if the file does not define it.
func (c *Config) APIKey() (key string, ok bool, err error) {
	const name = "RUNCTL_API_KEY"
	b := c.state.constant(name)
	if b == nil {
		return "", false, nil
	}
	key, err = c.text(name, b, "pass --api-key-file")
	return key, true, err
}

// text returns a setting as PHP would pass it to a function that takes a string.
func (c *Config) text(name string, b *binding, fix string) (string, error) {
	if b == nil {
		return "", fmt.Errorf("%s: %s is not set before wp-settings.php is loaded; set it there, or %s", c.path, name, fix)
	}
	s, u := toString(b.value, b.at)
	if u == nil {
		return s, nil
	}
	cause := u.why
	if u.at != b.at {
		cause += " (" + u.at.String() + ")"
	}
	return "", fmt.Errorf("%s: cannot resolve %s: %s; %s, or %s", b.at, name, cause, u.fix, fix)
}

func invalid(name string, b *binding, problem, fix string) error {
	return fmt.Errorf("%s: %s %s; correct it, or %s", b.at, name, problem, fix)
}
