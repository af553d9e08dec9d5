package wpconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
)

type strs = map[string]string

// site writes files into a new folder, over a copy of a template from testdata if one is named.
func site(t *testing.T, template string, files strs) string {
	t.Helper()
	dir := t.TempDir()
	if template != "" {
		if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", template))); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func read(t *testing.T, path string, env strs) *Config {
	t.Helper()
	c, err := Read(path, func(name string) (string, bool) { v, ok := env[name]; return v, ok })
	if err != nil {
		t.Fatal(err)
	}
	c.sockets = nil
	return c
}

// summary gives every setting on one line, or the first error.
func summary(c *Config) string {
	db, dbErr := c.Database()
	prefix, prefixErr := c.TablePrefix()
	charset, charsetErr := c.Charset()
	if err := errors.Join(dbErr, prefixErr, charsetErr); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s %s %s", db.FormatDSN(), prefix, charset)
}

// around puts code, which starts on line 2, in a file that sets everything but the password.
func around(code string) string {
	return "<?php define('DB_NAME', 'shop'); define('DB_USER', 'ann'); define('DB_HOST', 'db'); $table_prefix = 'wp_';\n" +
		code + "\nrequire_once ABSPATH . 'wp-settings.php';\n"
}

var (
	passwordEnv   = strs{"SECRET": "from env", "EMPTY": "", "STAGE": "live"}
	passwordFiles = strs{
		"local.php":       `<?php define('DB_PASSWORD', 'local');`,
		"conf/values.php": `<?php $n++; return ['db' => ['pass' => PHP_SAPI, 'plain' => 'listed']];`,
		"conf/dir.php":    `<?php require 'inner.php';`,
		"conf/inner.php":  `<?php $p .= 'i';`,
		"secret.txt":      "from file\r\n",
		"wp-settings.php": `<?php echo "\nRESULT", DB_PASSWORD; exit;`,
	}
)

// passwords maps code to the DB_PASSWORD that it gives. Real PHP checks each one.
var passwords = strs{
	`define('DB_PASSWORD', 'it\'s \\ \n $x "é" ;) // # /* ?>');`:            `it's \ \n $x "é" ;) // # /* ?>`,
	`define("DB_PASSWORD", "\t\"\$x\\\101\x42\u{e9}\q $ $1 {a} \{b");`:      "\t\"$x\\ABé\\q $ $1 {a} \\{b",
	"DEFINE ( 'DB_PASSWORD' , /* c */ ' a' # d\n . \"b \" . 12 . true , );": " ab 121",
	"\\define('DB_PASSWORD', 'caf\xe9');":                                   "caf\xe9",
	`const OTHER = 'o', DB_PASSWORD = OTHER . 'k';`:                         "ok",
	`define('DB_PASSWORD', '');`:                                            "",
	`define('DB_PASSWORD', 0755);`:                                          "493",

	"// define('DB_PASSWORD', 'a');\n/* define('DB_PASSWORD', 'b'); */ define('DB_PASSWORD', 'c');":      "c",
	"$x = <<<EOT\n it's define('DB_PASSWORD', 'a');\n EOTX\n EOT;\ndefine('DB_PASSWORD', 'b');":          "b",
	"$x = <<<'EOT'\n\"\nEOT;\ndefine('DB_PASSWORD', 'b');":                                               "b",
	`// note ?> define('DB_PASSWORD', 'a'); <?php define('DB_PASSWORD', 'b') ?> <?php`:                   "b",
	`define('DB_PASSWORD', 'first'); define('DB_PASSWORD', 'second');`:                                   "first",
	`define('DB_PASSWORD', 'first'); if (rand()) define('DB_PASSWORD', 'second');`:                       "first",
	`if (!defined('DB_PASSWORD')) { define('DB_PASSWORD', 'guarded'); }`:                                 "guarded",
	`defined('DB_PASSWORD') or define('DB_PASSWORD', 'or'); defined('ABSPATH') || exit;`:                 "or",
	`if (PHP_SAPI === 'none') die('no'); define('DB_PASSWORD', 'alive');`:                                "alive",
	`if (rand() < 0 && false) define('DB_PASSWORD', 'a'); define('DB_PASSWORD', 'b');`:                   "b",
	`$a = 'x'; $a .= 'y'; $c = ['k' => 'v', 'w']; define('DB_PASSWORD', "$a{$c['k']}$c[0]${a}$c[k]");`:   "xyvwxyv",
	`$c['db']['pass'] = 'deep'; $p ??= $c['db']['pass']; define('DB_PASSWORD', $p);`:                     "deep",
	`class A { function b() { return "}"; } } $f = function () use ($a) {}; define('DB_PASSWORD', 'c');`: "c",
	`foreach ([1] as $i) { if ($i) continue; } while (0); do {} while (0); define('DB_PASSWORD', 'l');`:  "l",
	`try { define('DB_PASSWORD', 't'); } catch (A | B $e) { define('DB_PASSWORD', 'c'); } finally {}`:    "t",

	`define('DB_PASSWORD', getenv('SECRET'));`:                                                                                                      "from env",
	`define('DB_PASSWORD', $_ENV['SECRET'] . $_SERVER["STAGE"]);`:                                                                                   "from envlive",
	`define('DB_PASSWORD', getenv('EMPTY') ?: getenv('NONE') ?: 'fallback');`:                                                                       "fallback",
	`define('DB_PASSWORD', $_ENV['NONE'] ?? $_ENV['EMPTY'] ?? 'fallback');`:                                                                         "",
	`define('DB_PASSWORD', getenv('NONE') !== false ? getenv('NONE') : 'unset');`:                                                                   "unset",
	`define('DB_PASSWORD', !empty($_ENV['EMPTY']) || isset($_ENV['NONE']) ? 1 : 2);`:                                                                "2",
	`putenv('A=b=c'); define('DB_PASSWORD', getenv('A') . ($_ENV['A'] ?? '-'));`:                                                                    "b=c-",
	`define('DB_PASSWORD', pick('NONE')); function pick(string $n, $d = 'default'): string { return getenv($n) ?: $d; }`:                            "default",
	`if (getenv('STAGE') == 'dev'): $p = 1; elseif (getenv('STAGE') == 'live'): $p = 2; else: $p = 3; endif; define('DB_PASSWORD', $p);`:            "2",
	`switch (getenv('STAGE')) { default: $p = 0; case 'live': $p = 'a'; case 'b': $p .= 'b'; break; case 'c': $p = 1; } define('DB_PASSWORD', $p);`: "ab",
	`$u = parse_url('mysql://u:p%40@s@h:1/d?x'); define('DB_PASSWORD', $u['pass'] . urldecode($u['pass']) . $u['port'] . ltrim($u['path'], '/'));`:  "p%40@sp@@s1d",
	`define('DB_PASSWORD', substr('abcdef', 1, -2) . substr('abc', -1) . substr('abc', 7) . strtolower('ÉA'));`:                                     "bcdcÉa",

	`require __DIR__ . '/local.php';`: "local",
	`if (file_exists(dirname(__FILE__) . '/local.php')) { include(dirname(__FILE__) . '/local.php'); } else { define('DB_PASSWORD', 'x'); }`: "local",
	`@include 'absent.php'; define('DB_PASSWORD', 'on');`:                                                                  "on",
	`$c = require ABSPATH . 'conf/values.php'; define('DB_PASSWORD', $c['db']['plain']);`:                                  "listed",
	`$p = ''; require 'conf/dir.php'; require_once 'conf/inner.php'; require 'conf/inner.php'; define('DB_PASSWORD', $p);`: "ii",
	`define('DB_PASSWORD', trim(file_get_contents(__DIR__ . '/secret.txt')));`:                                             "from file",
}

func passwordSite(t *testing.T, config string) string {
	t.Helper()
	files := maps.Clone(passwordFiles)
	files["wp-config.php"] = config
	return filepath.Join(site(t, "", files), "wp-config.php")
}

func TestFollowsPHP(t *testing.T) {
	for code, want := range passwords {
		for saved, config := range (strs{
			"LF":           around(code),
			"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(around(code), "\n", "\r\n"),
			"CR":           strings.ReplaceAll(around(code), "\n", "\r"),
		}) {
			if db, err := read(t, passwordSite(t, config), passwordEnv).Database(); err != nil {
				t.Errorf("%s (%s)\n%v", code, saved, err)
			} else if db.Passwd != want {
				t.Errorf("%s (%s)\ngot %q, want %q", code, saved, db.Passwd, want)
			}
		}
	}
}

func TestRealPHPAgrees(t *testing.T) {
	php := testdb.Tool(t, "php")
	for code, want := range passwords {
		cmd := exec.CommandContext(t.Context(), php, "-n", "-d", "variables_order=ES", "-r", `define('ABSPATH', getcwd() . '/'); require 'wp-config.php';`)
		cmd.Dir = filepath.Dir(passwordSite(t, around(code)))
		for name, v := range passwordEnv {
			cmd.Env = append(cmd.Env, name+"="+v)
		}
		out, err := cmd.Output()
		if err != nil || !strings.HasSuffix(string(out), "\nRESULT"+want) {
			t.Errorf("%s\nPHP printed %q (%v), want %q", code, out, err, want)
		}
	}
}

func TestNeverGuesses(t *testing.T) {
	const set = `define('DB_PASSWORD', 'hunter2');`
	for code, cause := range (strs{
		`if ($_SERVER['HTTP_HOST'] === 'a') { ` + set + ` } else { ` + set + ` }`:      "HTTP_HOST depends on the request",
		`if (isset($_COOKIE['a'])) define('DB_PASSWORD', 'x'); ` + set:                 "$_COOKIE",
		`gethostname() == 'a' and ` + set:                                              "gethostname()",
		`switch (gethostname()) { case 'a': break; default: ` + set + ` }`:             "condition",
		`switch (1) { case 1: if (rand()) break; ` + set + ` }`:                        "condition",
		`$p = 'a'; if (rand()) $p = 'hunter2'; define('DB_PASSWORD', $p);`:             "condition",
		`if (rand()) return; ` + set:                                                   "condition",
		`function f() { if (rand()) return 1; return 2; } define('DB_PASSWORD', f());`: "condition",
		`if (rand()) define('A', 1); if (!defined('A')) ` + set:                        "condition",
		`preg_match('/a/', 'a', $m); if (!isset($m[0])) ` + set:                        "preg_match()",
		`$i = 0; while (rand()) { if ($i) ` + set + ` $i = 1; } ` + set:                "loop",
		`foreach ($all as $k => $v) define($k, $v); ` + set:                            "computed name",
		`(function () { ` + set + ` })(); ` + set:                                      "closure",
		`$p = 'a'; $q = &$p; $q = 'hunter2'; define('DB_PASSWORD', $p);`:               "operator &",
		`function f(&$p) { $p = 1; } $p = 2; f($p); define('DB_PASSWORD', $p);`:        "references",
		`function f() { global $p; $p = 1; } $p = 2; f(); define('DB_PASSWORD', $p);`:  "global",
		`define('DB_PASSWORD', getenv('NONE'));`:                                       "NONE is not set",
		`define('DB_PASSWORD', 'hunter2' . $_ENV['NONE']);`:                            "NONE is not set",
		`$e->loadEnv('x'); define('DB_PASSWORD', getenv('NONE') ?: 'hunter2');`:        "environment may have been changed",
		`define('DB_PASSWORD', "a$hunter2");`:                                          "single quotes",
		`define('DB_PASSWORD', ‘hunter2’);`:                                            "straight quotes",
		`define('DB_PASSWORD', decrypt('hunter2'));`:                                   "decrypt()",
		"define('DB_PASSWORD', <<<A\nhunter2\nA);":                                     "heredoc",
		`define('DB_PASSWORD', file_get_contents(__DIR__ . '/absent'));`:               "no such file",
		`define('DB_PASSWORD', file_get_contents(__DIR__));`:                           "not a regular file",
		`require 'absent.php'; ` + set:                                                 "absent.php",
		`include $_SERVER['DOCUMENT_ROOT'] . '/a.php'; ` + set:                         "path is unknown",
		`eval("'hunter2"); ` + set:                                                     "syntax error",
		`if (!getenv('NONE')) exit(1); ` + set:                                         "exit",
		`function f() { f(); f(); } f(); ` + set:                                       "too much",
	}) {
		_, err := read(t, passwordSite(t, around(code)), nil).Database()
		if err == nil {
			t.Errorf("%s\nwas resolved", code)
			continue
		}
		for _, part := range []string{"wp-config.php:2", "DB_PASSWORD", cause, "--db"} {
			if !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s\n%v\nshould have %q, and no password", code, err, part)
			}
		}
	}
}

func TestSettings(t *testing.T) {
	const dsn = "ann:p@tcp(db:3306)/shop"
	for code, want := range (strs{
		``:                                 dsn + " wp_ ",
		`define('MULTISITE', true);`:       dsn + " wp_ utf8mb4",
		`define('DB_CHARSET', 'utf8');`:    dsn + " wp_ utf8mb4",
		`define('DB_CHARSET', 'UTF8MB3');`: dsn + " wp_ ",
		`define('DB_CHARSET', 'UTF8');`:    dsn + " wp_ utf8mb3",
		`define('DB_CHARSET', 'UTF8MB4');`: dsn + " wp_ utf8mb4",
		`define('DB_CHARSET', 'latin1');`:  dsn + " wp_ latin1",
		`define('DB_CHARSET', 'utf-8');`:   "DB_CHARSET is not the name of a character set, such as utf8mb4; correct it, or pass --db with a charset parameter",
		`$table_prefix = 'My_2';`:          dsn + " My_2 ",
		`$table_prefix = 'wp-';`:           ":2: $table_prefix may hold only letters, digits and underscores; correct it, or pass --table-prefix",
		`require ABSPATH . 'wp-settings.php'; $table_prefix = 'late_';`:                           dsn + " wp_ ",
		`define('MYSQL_CLIENT_FLAGS', MYSQLI_CLIENT_COMPRESS);`:                                   dsn + " wp_ ",
		`define('MYSQL_CLIENT_FLAGS', MYSQLI_CLIENT_SSL);`:                                        dsn + "?tls=skip-verify wp_ ",
		`define('MYSQL_CLIENT_FLAGS', MYSQLI_CLIENT_SSL | MYSQLI_CLIENT_SSL_VERIFY_SERVER_CERT);`: dsn + "?tls=true wp_ ",
		`define('MYSQL_CLIENT_FLAGS', flags());`:                                                  "flags(); give it a plain value, or pass --db",
	}) {
		if got := summary(read(t, passwordSite(t, around(`define('DB_PASSWORD', 'p'); `+code)), nil)); !strings.HasSuffix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", code, got, want)
		}
	}
}

func TestEachSettingFailsAlone(t *testing.T) {
	c := read(t, passwordSite(t, around(`define('DB_CHARSET', 'latin1');`)), nil)
	if _, err := c.Database(); err == nil || !strings.Contains(err.Error(), "DB_PASSWORD is not set") {
		t.Errorf("Database: %v", err)
	}
	prefix, prefixErr := c.TablePrefix()
	charset, charsetErr := c.Charset()
	if prefix != "wp_" || charset != "latin1" {
		t.Errorf("got %q (%v) and %q (%v)", prefix, prefixErr, charset, charsetErr)
	}
}

func TestReadRefusesWhatIsNotPHP(t *testing.T) {
	for config, want := range (strs{
		"<?php\ndefine('DB_PASSWORD', 'it's hunter2');": "wp-config.php:2: PHP syntax error",
		"<?php\r\n\r\n$a = 'x' hunter2;":                "wp-config.php:3: PHP syntax error",
		"<?php /* hunter2":                              "not closed",
		"<?php if (1) {":                                `expected "}"`,
		"<?php " + strings.Repeat("(", 100_000):         "nested too deeply",
		"\xff\xfe<\x00?\x00p\x00h\x00p\x00":             "saved as UTF-8",
	}) {
		_, err := Read(passwordSite(t, config), func(string) (string, bool) { return "", false })
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %s", config, err, want)
		}
	}
}

func TestAddress(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	listener, err := net.Listen("unix", "live.sock")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for host, want := range (strs{
		"db.example": "tcp db.example:3306", "db:3307": "tcp db:3307", "p:db:3307": "tcp db:3307", "db:": "tcp db:3306",
		"127.0.0.1": "tcp 127.0.0.1:3306", "db:/s.sock": "tcp db:3306",
		"::1": "tcp [::1]:3306", "[::1]": "tcp [::1]:3306", "[fd00::2]:3307": "tcp [fd00::2]:3307",
		"localhost": "unix live.sock", "": "unix live.sock", "LocalHost:3307": "unix live.sock",
		"localhost:/a b/s.sock": "unix /a b/s.sock", ":/s.sock": "unix /s.sock", "localhost:3306:/s.sock": "unix /s.sock",
		"db:port": " ", "db:70000": " ", "mysql://db": " ", "/s.sock": " ", "a:b:c": " ",
	}) {
		if network, addr, ok := address(host, []string{"absent.sock", ".", "live.sock"}); network+" "+addr != want || ok != (want != " ") {
			t.Errorf("%q: got %s %s, want %s", host, network, addr, want)
		}
	}
	if network, addr, _ := address("localhost:3307", []string{"absent.sock"}); network+" "+addr != "tcp localhost:3307" {
		t.Errorf("with no socket: got %s %s", network, addr)
	}
}

func TestDockerImage(t *testing.T) {
	dir := site(t, "docker", strs{"secret": "s3cret \n"})
	env := strs{
		"WORDPRESS_DB_USER": "ann", "WORDPRESS_DB_PASSWORD": "loses", "WORDPRESS_DB_PASSWORD_FILE": dir + "/secret",
		"WORDPRESS_CONFIG_EXTRA": "define('MYSQL_CLIENT_FLAGS', MYSQLI_CLIENT_SSL);",
	}
	if got, want := summary(read(t, dir+"/wp-config.php", env)), "ann:s3cret @tcp(mysql:3306)/wordpress?tls=skip-verify wp_ utf8mb4"; got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	env["WORDPRESS_DB_PASSWORD_FILE"] = dir + "/absent"
	if got := summary(read(t, dir+"/wp-config.php", env)); !strings.Contains(got, "DB_PASSWORD") || !strings.Contains(got, "absent") {
		t.Errorf("with the secret missing: %s", got)
	}
}

func TestBedrock(t *testing.T) {
	const base = "# Site\nDB_NAME=shop\nexport DB_USER = 'ann' # who\nDB_HOST=db\nDB_PASSWORD=p\n"
	for name, c := range map[string]struct {
		dotenv, local string
		env           strs
		want          string
	}{
		"plain":            {dotenv: base, want: "ann:p@tcp(db:3306)/shop wp_ utf8mb4"},
		"from Notepad":     {dotenv: "\uFEFF" + strings.ReplaceAll(base+"DB_PREFIX=w_", "\n", "\r\n"), want: "ann:p@tcp(db:3306)/shop w_ "},
		"local overrides":  {dotenv: base, local: "DB_PASSWORD=q\nDB_SSL=true", want: "ann:q@tcp(db:3306)/shop?tls=skip-verify"},
		"environment wins": {dotenv: base, local: "DB_PASSWORD=q\nDB_SSL=false", env: strs{"DB_PASSWORD": "r"}, want: "ann:r@tcp(db:3306)/shop "},
		"per environment":  {dotenv: base + "WP_ENV=staging", want: "/staged "},
		"URL":              {dotenv: "DATABASE_URL='mysql://bo:a%40b@h:3307/d'", want: "bo:a%40b@tcp(h:3307)/d "},
		"bare dollar":      {dotenv: base + "DB_PASSWORD=pa$SWORD#note", want: "ann:pa$SWORD@"},
		"single quotes":    {dotenv: base + `DB_PASSWORD='é #\n${DB_NAME}"\'`, want: `ann:é #\n${DB_NAME}"\@`},
		"double quotes":    {dotenv: base + "DB_PASSWORD=\"${DB_NAME}\\${DB_NAME}${NO}\\\"\n.\"", want: "ann:shop${DB_NAME}${NO}\"\n.@"},
		"empty":            {dotenv: base + "DB_PASSWORD= # none", want: "ann@tcp"},
		"unset":            {dotenv: "DB_NAME=a\nDB_USER=b", want: "DB_PASSWORD is not set"},
		"unquoted spaces":  {dotenv: base + "DB_PASSWORD=my hunter2", want: ".env:6); put a value that holds spaces"},
		"UTF-16":           {dotenv: "\xff\xfeD\x00", want: "save it as UTF-8"},
	} {
		files := strs{".env": c.dotenv}
		if c.local != "" {
			files[".env.local"] = c.local
		}
		got := summary(read(t, site(t, "bedrock", files)+"/web/wp-config.php", c.env))
		if !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func FuzzConfig(f *testing.F) {
	for code := range passwords {
		f.Add(around(code))
	}
	for _, path := range []string{"testdata/docker/wp-config.php", "testdata/bedrock/config/application.php"} {
		src, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(src))
	}
	noFiles := func(string) (string, error) { return "", fs.ErrNotExist }
	f.Fuzz(func(t *testing.T, src string) {
		in := newInterpreter("/site", noFiles, func(name string) (string, bool) { v, ok := passwordEnv[name]; return v, ok })
		program, err := in.parse(src, "/site/wp-config.php")
		if err != nil {
			return
		}
		in.runFile(program)
		c := Config{state: &in.state}
		summary(&c)
		if prefix, _ := c.TablePrefix(); strings.ContainsAny(prefix, "`'\" ;\n") {
			t.Fatalf("the prefix %q is not safe in SQL", prefix)
		}
	})
}

func FuzzDotenv(f *testing.F) {
	f.Add("A=1\nexport B = \"${A}\\n\" # c\r\nC='d'\nE")
	f.Fuzz(func(t *testing.T, src string) {
		get := func(name string, _ position) value { return name }
		parseDotenv(src, ".env", get, func(name string, _ value, at position) {
			if name == "" || at.line > 1+countLines(src) {
				t.Fatalf("variable %q at %s", name, at)
			}
		})
	})
}
