//go:build unix

package systemtest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/witness"
)

var binDir string

// hoplog is built without the race detector even when the tests are, so that the load is real.
var hoplog = sync.OnceValue(func() string {
	binDir = must(os.MkdirTemp("", "hoplog-bin"))
	if out, err := exec.Command("go", "build", "-o", binDir, "example.com/hoplog/cmd/...").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, out))
	}
	return filepath.Join(binDir, "hoplog")
})

func TestMain(m *testing.M) {
	m.Run()
	os.RemoveAll(binDir)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// lacking skips a test that cannot run here, except in CI.
func lacking(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		lacking(t, "%s is not on the PATH: .ci/tools/storage.sh installs it", name)
	}
	return path
}

// A site is a home, and the processes that use it.
type site struct {
	t        testing.TB
	ctx      context.Context
	dir      string
	home     *home.Home
	recorder *record.Key
	logKey   string
	witness  []string // the arguments that run it
	cosigner string   // its line in the trust file, without a URL
}

func newSite(t testing.TB) *site { return newSiteIn(t, t.TempDir()) }

func newSiteIn(t testing.TB, homeDir string) *site {
	hoplog()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	t.Cleanup(cancel)
	s := &site{t: t, ctx: ctx, dir: t.TempDir(), home: must(home.Open(homeDir))}
	s.recorder, s.logKey = must(s.home.Key(home.Recorder)), must(s.home.Key(home.Log)).VKey()
	private := must(witness.GenerateKey("localhost/w", false))
	os.WriteFile(s.path("witness.key"), []byte(private), 0o600)
	s.cosigner = must(witness.ParseKey(private)).TrustLine("")
	must(0, witness.Create(s.path("witness")))
	s.witness = []string{"witness", "serve", "--key", "witness.key", "--log", s.logKey, "--state", "witness"}
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) trust() *trust.Policy { return must(s.home.Trust()) }

// requireWitness makes the witness at url the quorum.
func (s *site) requireWitness(url string) {
	text := fmt.Sprintf("log %s\n%s %s\nquorum localhost/w\n", s.logKey, s.cosigner, url)
	os.WriteFile(s.home.TrustFile(), []byte(text), 0o600)
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	for limit := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			s.t.Fatalf("never came true: %s", what)
		}
	}
}

// A process is a child of the test, which ends it at the latest in its cleanup.
type process struct {
	*exec.Cmd
	stdin  io.WriteCloser
	url    string // of a server
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// wait returns the exit status, or -1 after a fatal signal.
func (p *process) wait() int {
	<-p.exited
	return p.ProcessState.ExitCode()
}

func (p *process) end(signal syscall.Signal) int {
	p.Process.Signal(signal)
	return p.wait()
}

func (s *site) start(program string, args ...string) *process {
	s.t.Helper()
	p := &process{Cmd: exec.CommandContext(s.ctx, program, args...), exited: make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr = s.dir, p, p
	p.Env = append(os.Environ(), "HOPLOG_HOME="+s.home.Dir, "HOPLOG_LOG=")
	p.stdin = must(p.StdinPipe())
	if err := p.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		p.Wait()
		close(p.exited)
	}()
	s.t.Cleanup(func() { p.end(syscall.SIGKILL) })
	return p
}

// run runs a hoplog command that must end with this status, and returns what it said.
func (s *site) run(status int, args ...string) string {
	s.t.Helper()
	p := s.start(hoplog(), args...)
	if got := p.wait(); got != status {
		s.t.Fatalf("hoplog %q ended with %d, not %d:\n%s", args, got, status, p.said())
	}
	return p.said()
}

var listening = regexp.MustCompile(`listening on (\S+)\n`)

// serve starts a hoplog server on a free port, and waits until it is ready.
func (s *site) serve(args ...string) *process {
	s.t.Helper()
	p := s.start(hoplog(), append(slices.Clone(args), "--listen", "127.0.0.1:0")...)
	s.eventually("the server listens", func() bool { return !p.running() || listening.MatchString(p.said()) })
	found := listening.FindStringSubmatch(p.said())
	if found == nil {
		s.t.Fatalf("hoplog %q did not start:\n%s", args, p.said())
	}
	p.url = found[1]
	return p
}

// freePorts is for the programs that cannot choose their own.
func freePorts(n int) (ports []string) {
	for range n {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		defer l.Close()
		ports = append(ports, fmt.Sprint(l.Addr().(*net.TCPAddr).Port))
	}
	return ports
}
