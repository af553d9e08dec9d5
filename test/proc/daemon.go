package proc

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runctl/runctl/internal/testwait"
)

// Daemon starts a command that was made with the test's context, which ends it.
func Daemon(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it reports the cancelled context
}

// AwaitListener waits until something accepts connections at addr.
func AwaitListener(t testing.TB, network, addr string) {
	t.Helper()
	testwait.UntilWithin(t, time.Minute, "a listener at "+addr, func() bool {
		conn, err := net.Dial(network, addr)
		return err == nil && conn.Close() == nil
	})
}

var portsGiven atomic.Int32

// FreeAddr returns a loopback address for a program that must be told its port, or must
// keep it over a restart. It is below the ports that the kernel gives to other tests.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 100 {
		addr := fmt.Sprint("127.0.0.1:", 20000+(os.Getpid()*64+int(portsGiven.Add(1)))%10000)
		if listener, err := net.Listen("tcp", addr); err == nil {
			_ = listener.Close() // nothing has connected
			return addr
		}
	}
	t.Fatal("no port is free")
	return ""
}
