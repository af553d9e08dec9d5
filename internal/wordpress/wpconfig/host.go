package wpconfig

import (
	"cmp"
	"io/fs"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// usualSockets stands in for PHP's mysqli.default_socket, which is in php.ini.
var usualSockets = []string{
	"/run/mysqld/mysqld.sock",     // Debian, Ubuntu, Alpine, Arch
	"/var/run/mysqld/mysqld.sock", // the same, where /var/run is its own folder
	"/var/lib/mysql/mysql.sock",   // Red Hat
	"/run/mysql/mysql.sock",       // SUSE
	"/tmp/mysql.sock",             // MySQL's own builds, Homebrew
}

var (
	namedHost = regexp.MustCompile(`^([^:/\s]*)(?::(\d*))?$`)
	ipv6Host  = regexp.MustCompile(`^(?:\[([[:xdigit:]:.]+)\](?::(\d+))?|([[:xdigit:]:.]+))$`)
)

// address turns DB_HOST into a network and an address. As in mysqli, only
// "localhost" uses a Unix socket, and it does so even if a port is given.
func address(dbHost string, sockets []string) (network, addr string, ok bool) {
	dbHost = strings.TrimPrefix(strings.TrimSpace(dbHost), "p:") // asks PHP to keep the connection
	dbHost, socket, hasSocket := strings.Cut(dbHost, ":/")
	if strings.HasPrefix(socket, "/") { // a URL
		return "", "", false
	}

	var host, port string
	if m := namedHost.FindStringSubmatch(dbHost); m != nil {
		host, port = cmp.Or(m[1], "localhost"), m[2]
	} else if m := ipv6Host.FindStringSubmatch(dbHost); m != nil && net.ParseIP(m[1]+m[3]) != nil {
		host, port = m[1]+m[3], m[2]
	} else {
		return "", "", false
	}
	number, err := strconv.ParseUint("0"+port, 10, 16)
	if err != nil {
		return "", "", false
	}

	if strings.EqualFold(host, "localhost") {
		if hasSocket {
			return "unix", "/" + socket, true
		}
		for _, path := range sockets {
			if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
				return "unix", path, true
			}
		}
	}
	return "tcp", net.JoinHostPort(host, strconv.FormatUint(cmp.Or(number, 3306), 10)), true
}
