package server_test

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/config"
	. "github.com/runctl/runctl/internal/server/servertest"
	"github.com/runctl/runctl/internal/testdb"
)

// An issued is a certificate and its key, also as files.
type issued struct {
	cert              *x509.Certificate
	key               *ecdsa.PrivateKey
	certFile, keyFile string
}

func tempFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// issue makes an authority or, given one, a server's certificate for addresses.
func issue(t *testing.T, name string, by *issued, addresses ...net.IP) *issued {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	made := &issued{key: key, cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: addresses, IsCA: by == nil, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}}
	by = cmp.Or(by, made)
	der, certErr := x509.CreateCertificate(rand.Reader, made.cert, by.cert, key.Public(), by.key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		t.Fatal(err)
	}
	made.certFile = tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	made.keyFile = tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	return made
}

// privateDatabase starts a server with that certificate, or without TLS.
func privateDatabase(t *testing.T, cert *issued) *testdb.DB {
	t.Helper()
	args := []string{"--loose-skip-ssl", "--tls-version="} // for MariaDB, and for MySQL
	if cert != nil {
		args = []string{"--ssl-cert=" + cert.certFile, "--ssl-key=" + cert.keyFile}
	}
	return testdb.NewOn(t, testdb.Private(t, args...).DSN(""))
}

const encrypted, plain = "is encrypted", "is plain"

// connects wants the connection to be encrypted or plain, or an error with that text.
func connects(t *testing.T, settings config.Database, want string) {
	t.Helper()
	settings.LockWait, settings.LockTTL = time.Minute, time.Minute
	st, _, err := settings.Open(t.Context(), nil)
	got := fmt.Sprint(err)
	if err == nil {
		defer st.Close()
		var status []struct {
			Name  string `db:"Variable_name"`
			Value string `db:"Value"`
		}
		if err := st.Select(t.Context(), &status, "SHOW SESSION STATUS LIKE 'Ssl_cipher'"); err != nil {
			t.Fatal(err)
		}
		got = encrypted
		if status[0].Value == "" {
			got = plain
		}
	}
	if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
		t.Errorf("--db %s --db-ca %s: got %q, want %q and no secret", settings.DB, settings.DBCA, got, want)
	}
}

// connectsWith tries each query in a URL and in a DSN.
func connectsWith(t *testing.T, db *testdb.DB, ca string, wants map[string]string) {
	t.Helper()
	for query, want := range wants {
		for _, form := range []string{"mysql://root@%s/%s?%s", "root@tcp(%s)/%s?%s"} {
			connects(t, config.Database{DB: fmt.Sprintf(form, db.Config.Addr, db.Config.DBName, query), DBCA: ca}, want)
		}
	}
}

func wpConfig(t *testing.T, db *testdb.DB, flags string) string {
	return tempFile(t, fmt.Appendf(nil, "<?php const DB_NAME='%s', DB_USER='root', DB_PASSWORD='', DB_HOST='%s', MYSQL_CLIENT_FLAGS=%s; $table_prefix='wp_';",
		db.Config.DBName, db.Config.Addr, flags))
}

func TestDatabaseTLS(t *testing.T) {
	t.Parallel()
	authority := issue(t, "ours", nil)
	ca, otherCA := authority.certFile, issue(t, "another", nil).certFile
	const untrusted, verifyFlags = "x509: ", "MYSQLI_CLIENT_SSL|MYSQLI_CLIENT_SSL_VERIFY_SERVER_CERT"

	t.Run("a certificate for the host", func(t *testing.T) {
		t.Parallel()
		db := privateDatabase(t, issue(t, "db", authority, net.IPv4(127, 0, 0, 1)))
		connectsWith(t, db, "", map[string]string{
			"": plain, "ssl-mode=DISABLED": plain, "sslmode=disable": plain, "ssl=false": plain, "useSSL=false": plain,
			"ssl-mode=PREFERRED": encrypted, "sslmode=prefer": encrypted, "sslmode=allow": encrypted,
			"ssl-mode=REQUIRED": encrypted, "sslmode=require": encrypted, "ssl_mode=required": encrypted, "sslMode=REQUIRED": encrypted,
			"ssl=true": encrypted, "useSSL=true&requireSSL=false": encrypted, "requireSSL=true&verifyServerCertificate=false": encrypted,
			"sslaccept=accept_invalid_certs": encrypted, "tls=skip-verify": encrypted, "wait_timeout=60&ssl=1&timeout=30s": encrypted,

			"ssl-mode=VERIFY_CA": untrusted, "sslmode=verify-full": untrusted, "sslaccept=strict": untrusted, "tls=true": untrusted,
			`ssl={"rejectUnauthorized":true}`: untrusted, "sslrootcert=system": untrusted, "ssl-mode=REQUIRED&tls=true": untrusted,
			"ssl-ca=" + otherCA: untrusted, "sslmode=require&sslrootcert=" + otherCA: untrusted,
			"ssl-ca=" + ca: encrypted, "sslmode=verify-full&sslrootcert=" + ca: encrypted,
		})
		connectsWith(t, db, ca, map[string]string{"": encrypted, "ssl-mode=VERIFY_IDENTITY": encrypted, "tls=true": encrypted})
		connectsWith(t, db, otherCA, map[string]string{"": untrusted, "ssl-mode=PREFERRED": untrusted, "ssl-mode=VERIFY_IDENTITY": untrusted})
		for _, flags := range []string{"0", "MYSQLI_CLIENT_SSL", verifyFlags} {
			connects(t, config.Database{WPConfig: wpConfig(t, db, flags), DBCA: ca}, encrypted)
			connects(t, config.Database{WPConfig: wpConfig(t, db, flags), DBCA: otherCA}, untrusted)
		}

		db.MustExec("CREATE USER secure IDENTIFIED BY 'p/a?s' REQUIRE SSL")
		db.MustExec("GRANT ALL ON " + db.Config.DBName + ".* TO secure")
		db.MustExec("DROP USER IF EXISTS ''@localhost") // it would match first
		env := On(t, db)
		env.Config.CreateTable = true
		env.Config.Database.DB = fmt.Sprintf("secure:p/a?s@tcp(%s)/%s?ssl-mode=VERIFY_IDENTITY&ssl-ca=%s", db.Config.Addr, db.Config.DBName, ca)
		env.Start(t).As("user:2").Post("/v1/runs", nil).Want(201)
	})

	t.Run("a certificate for another host", func(t *testing.T) {
		t.Parallel()
		db := privateDatabase(t, issue(t, "db", authority))
		connectsWith(t, db, ca, map[string]string{
			"": encrypted, "ssl-mode=VERIFY_CA": encrypted, "sslmode=verify-ca": encrypted,
			"ssl-mode=VERIFY_IDENTITY": untrusted, "sslaccept=strict": untrusted, "tls=true": untrusted,
		})
		connects(t, config.Database{WPConfig: wpConfig(t, db, verifyFlags), DBCA: ca}, untrusted)
	})

	t.Run("no TLS", func(t *testing.T) {
		t.Parallel()
		const refused = "does not support TLS"
		db := privateDatabase(t, nil)
		connectsWith(t, db, "", map[string]string{"ssl-mode=PREFERRED": plain, "ssl-mode=REQUIRED": refused, "ssl=true": refused, "tls=preferred&ssl=true": refused})
		connectsWith(t, db, ca, map[string]string{"": refused, "tls=preferred": refused})

		connectsWith(t, db, "", map[string]string{
			"ssl-mode=hunter2":                         "ssl-mode with an unknown value",
			"useSSL=":                                  "useSSL with an unknown value",
			"ssl-mode=DISABLED&useSSL=true":            "useSSL asks for more than ssl-mode",
			"sslmode=require&sslmode=disable":          "contradict",
			"tls=false&ssl-mode=REQUIRED":              "ssl-mode asks for more than tls",
			"tls=skip-verify&sslaccept=strict":         "sslaccept asks for more than tls",
			"ssl=true&allowFallbackToPlaintext=true":   "than allowFallbackToPlaintext",
			"ssl-ca=a&sslrootcert=b":                   "different files",
			"ssl-ca=missing.pem":                       "ssl-ca: open missing.pem",
			"ssl-ca=" + authority.keyFile:              "no PEM certificate",
			"ssl-cert=client.pem":                      `"ssl-cert"`,
			"strict=true":                              `"strict"`,
			"password=hunter2":                         `"password"`,
			"timeout=hunter2":                          `"timeout"`,
			"wait_timeout=60&zone=a+hunter2":           `"zone"`,
			"connection_limit=5&wait_timeout=60":       `"connection_limit"`,
			"wait_timeout=hunter2&lock_wait_timeout=5": `"wait_timeout"`,
		})
		connectsWith(t, db, ca, map[string]string{"ssl-mode=DISABLED": "--db-ca asks for more than ssl-mode", "ssl-ca=" + otherCA: "different files"})
		connects(t, config.Database{DB: "mysql://root@" + db.Config.Addr + "/wp?a=1;sslmode=require"}, "separate them with &")
		connects(t, config.Database{DB: "root@unix(" + filepath.Join(t.TempDir(), "socket") + ")/wp", DBCA: ca}, "by a socket")
		connects(t, config.Database{DB: filepath.Join(t.TempDir(), "runctl.db"), DBCA: ca}, "SQLite")
	})
}
