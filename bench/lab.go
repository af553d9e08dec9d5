package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runctl/runctl/internal/testdb"
)

// A lab is the servers and files of one run, all on loopback.
type lab struct {
	options
	dir     string
	binary  string
	mariadb *testdb.Server
	stops   []func()
}

func newLab(opts options) (l *lab, err error) {
	l = &lab{options: opts}
	l.dir, err = os.MkdirTemp("", "runctl-bench")
	if err != nil {
		return l, err
	}
	l.atEnd(func() { _ = os.RemoveAll(l.dir) })

	l.binary = filepath.Join(l.dir, "runctl-server")
	build := exec.Command("go", "build", "-o", l.binary, "./cmd/runctl-server")
	build.Dir, build.Stderr = "..", os.Stderr
	if err := build.Run(); err != nil {
		return l, fmt.Errorf("build runctl-server: %w", err)
	}
	return l, l.startMariaDB("--innodb-buffer-pool-size=4G", "--innodb-log-file-size=1G")
}

func (l *lab) startMariaDB(args ...string) error {
	server, err := testdb.Start(testdb.Options{Durable: true, Args: args})
	if err != nil {
		return err
	}
	l.mariadb = server
	l.atEnd(server.Stop)
	return nil
}

func (l *lab) atEnd(stop func()) { l.stops = append(l.stops, stop) }

func (l *lab) close() {
	for _, stop := range slices.Backward(l.stops) {
		stop()
	}
}

// A process is a server that the lab started.
type process struct {
	addr string
	cmd  *exec.Cmd
}

// start runs a program that will listen on addr, with its output in a file.
func (l *lab) start(addr, program string, args ...string) (*process, error) {
	log, err := os.CreateTemp(l.dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{addr: addr, cmd: exec.Command(program, args...)}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = l.dir, log, log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	l.atEnd(p.stop)
	for range 600 {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return p, conn.Close()
		}
		time.Sleep(50 * time.Millisecond)
	}
	output, _ := os.ReadFile(log.Name())
	return nil, fmt.Errorf("%s did not start:\n%s", program, output)
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill() // it may have been stopped before
	_ = p.cmd.Wait()
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// memory returns the most that the process has had resident, or 0 where the
// system does not say.
func (p *process) memory() int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	match := peakMemory.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kb, _ := strconv.Atoi(string(match[1]))
	return kb << 10
}

// metered returns the ids of the processes whose CPU time the report shows, in the order
// of its columns: the replica, MariaDB, and the callers.
func (l *lab) metered(replica *process) []int {
	return []int{replica.cmd.Process.Pid, l.mariadb.Pid(), os.Getpid()}
}

// cpuTimes returns the user and system time of processes, or nil where the
// system does not say.
func cpuTimes(pids []int) (times []time.Duration) {
	const tick = 10 * time.Millisecond
	for _, pid := range pids {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		fields := strings.Fields(string(stat))
		if len(fields) < 15 {
			return nil
		}
		user, _ := strconv.Atoi(fields[13])
		system, _ := strconv.Atoi(fields[14])
		times = append(times, time.Duration(user+system)*tick)
	}
	return times
}

// fsyncCost times overwriting a block and syncing it, on the servers' file system.
func (l *lab) fsyncCost() (time.Duration, error) {
	file, err := os.Create(filepath.Join(l.dir, "fsync"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	block := make([]byte, 4096)
	samples, err := alternate(500, func(t *timer) error {
		return t.time(func() error {
			_, err := file.WriteAt(block, 0)
			return errors.Join(err, file.Sync())
		})
	})
	if err != nil {
		return 0, err
	}
	return samples[0].p50, nil
}
