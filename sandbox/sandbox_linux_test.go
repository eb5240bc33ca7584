package sandbox_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier/rules/isolation"
)

var doorWorkloads = guest.Workloads{
	// relay answers each call with what the door says of its input and the call's path.
	"relay": func(ctx context.Context, env guest.Env) error {
		return http.Serve(env.Listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if resp, err := env.Client.Post("http://door"+r.URL.Path, "", bytes.NewReader(env.Input)); err == nil {
				defer resp.Body.Close()
				io.Copy(w, resp.Body)
			}
		}))
	},
	"connect": func(ctx context.Context, env guest.Env) error {
		conn, err := net.Dial("tcp", strings.TrimPrefix(env.DoorURL, "http://"))
		if err != nil {
			return err
		}
		fmt.Fprint(conn, "CONNECT site.test:443 HTTP/1.1\r\nHost: site.test:443\r\n\r\nlast words")
		conn.(*net.TCPConn).CloseWrite()
		_, err = io.Copy(os.Stdout, conn)
		return err
	},
	"flood": func(ctx context.Context, env guest.Env) error {
		for range sandbox.MaxDoorConns + 50 {
			go env.Client.Get("http://door/")
		}
		select {}
	},
}

func get(t *testing.T, s *sandbox.Sandbox, path string) (string, error) {
	req, _ := http.NewRequestWithContext(patient(t), http.MethodGet, "http://party"+path, nil)
	resp, err := s.Client().Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func TestCallsGoInAndOutThroughTheDoor(t *testing.T) {
	bothEngines(t, func(t *testing.T, engine *sandbox.Engine) {
		input := bytes.Repeat([]byte{0xff}, 1<<20)
		s, err := engine.Start(patient(t), sandbox.Spec{Name: "blue", Workload: "relay", Input: input, Serves: true,
			Door: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				n, _ := io.Copy(io.Discard, r.Body)
				fmt.Fprint(w, r.URL.Path, " ", n)
			})})
		check(t, err)
		want := map[bool]isolation.Status{true: isolation.Held, false: isolation.Weaker}[engine.Isolated()]
		if got := isolation.Judge(s.Findings()).Isolation; got.Status != want {
			t.Errorf("isolation is %v, want %v", got, want)
		}
		early, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := s.DialContext(early, "", ""); err == nil {
			t.Error("the workload served before Run")
		}

		check(t, s.Run())
		var calls errgroup.Group
		for i := range 12 {
			calls.Go(func() error {
				if got, err := get(t, s, fmt.Sprint("/", i)); err != nil || got != fmt.Sprint("/", i, " ", len(input)) {
					return fmt.Errorf("call %d: %q, %v", i, got, err)
				}
				return nil
			})
		}
		check(t, calls.Wait())
		check(t, s.Close())
		if _, err := get(t, s, "/"); err == nil {
			t.Error("a closed sandbox answered")
		}
	})
}

func TestConnectPassesTheLoopbackPort(t *testing.T) {
	bothEngines(t, func(t *testing.T, engine *sandbox.Engine) {
		out, status := finish(t, engine, sandbox.Spec{Name: "agent", Workload: "connect",
			Door: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				conn, buffered, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				sent, _ := io.ReadAll(buffered)
				fmt.Fprintf(conn, "%s %s %s", r.Method, r.Host, sent)
			})})
		if out != "CONNECT site.test:443 last words" || status != 0 {
			t.Errorf("got %q and status %d", out, status)
		}
	})
}

func TestCommandGetsItsStreamsFilesAndVariables(t *testing.T) {
	bothEngines(t, func(t *testing.T, engine *sandbox.Engine) {
		spec := shell(`cat - "$HOPLOG_FILES/note"; echo "$API" | tr -d 0-9; printf %s "$0"; echo sorry >/dev/stderr; exit 7`)
		var stderr bytes.Buffer
		spec.Command = append(spec.Command, "\xff")
		spec.Stdin, spec.Stderr = strings.NewReader("typed\n"), &stderr
		spec.Files = map[string][]byte{"note": []byte("noted\n")}
		spec.Env = []string{"API=" + sandbox.DoorURL + "/v"}
		out, status := finish(t, engine, spec)
		if out != "typed\nnoted\nhttp://...:/v\n\xff" || stderr.String() != "sorry\n" || status != 7 {
			t.Errorf("got %q, %q and status %d", out, &stderr, status)
		}

		spec.Command, spec.Stderr = []string{"no-such-program"}, nil
		if out, status := finish(t, engine, spec); status != 127 || !strings.Contains(out, "no-such-program") {
			t.Errorf("a missing program gave %q and status %d", out, status)
		}
	})
}

func TestHostKeysStayOutside(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-private")
	t.Setenv("https_proxy", "http://user:sk-private@proxy.test")
	for _, open := range []func(testing.TB) *sandbox.Engine{sandboxtest.Plain, sandboxtest.Podman} {
		out, _ := finish(t, open(t), shell(`env; cat /proc/$PPID/environ`))
		if strings.Contains(out, "sk-private") || !strings.Contains(out, "HOPLOG_DOOR=") {
			t.Errorf("the environment is %q", out)
		}
	}
}

func TestSignalReachesTheCommand(t *testing.T) {
	bothEngines(t, func(t *testing.T, engine *sandbox.Engine) {
		out, in := io.Pipe()
		spec := shell(`sleep 1000 & echo why >&2; echo ready; exec sleep 1000`)
		spec.Stdout = in
		s := launch(t, engine, spec)
		bufio.NewReader(out).ReadString('\n')
		check(t, s.Signal(syscall.SIGTERM))
		// Wait returns only once the process in the background has let go of the output.
		var exit *sandbox.ExitError
		if err := s.Wait(patient(t)); !errors.As(err, &exit) || exit.Status != 143 || exit.Stderr != "why" {
			t.Errorf("got %v", err)
		}
	})
}

func TestPlainProcessLeavesNoDaemon(t *testing.T) {
	t.Parallel()
	out, _ := finish(t, sandboxtest.Plain(t), shell(`setsid sleep 1000 >/dev/null 2>&1 & echo $!`))
	if _, err := os.Stat("/proc/" + strings.TrimSpace(out)); err == nil {
		t.Errorf("process %s outlived its workload", out)
	}
}

func TestFloodIsBoundedAndEndsWithTheSandbox(t *testing.T) {
	t.Parallel()
	var running, seen atomic.Int64
	full := make(chan struct{})
	s := launch(t, sandboxtest.Plain(t), sandbox.Spec{Name: "red", Workload: "flood",
		Door: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			running.Add(1)
			defer running.Add(-1)
			if seen.Add(1) == sandbox.MaxDoorConns {
				close(full)
			}
			<-r.Context().Done()
			time.Sleep(20 * time.Millisecond)
		})})
	select {
	case <-full:
	case <-s.Done():
		t.Fatal(s.Wait(t.Context()))
	}
	time.Sleep(200 * time.Millisecond) // time for one too many to arrive
	if n := seen.Load(); n != sandbox.MaxDoorConns {
		t.Errorf("the door took %d connections", n)
	}
	check(t, s.Close())
	if n := running.Load(); n != 0 {
		t.Errorf("%d handlers outlived Close", n)
	}
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	engine := sandboxtest.Podman(t)
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer keyboard.Close()
	check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	check(t, err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer tty.Close()
	check(t, unix.IoctlSetWinsize(int(tty.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 33, Col: 99}))
	before, _ := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)

	spec := shell(`stty size </dev/tty; exec sleep 1000`)
	spec.Stdin, spec.Stdout, spec.Terminal = tty, tty, true
	s := launch(t, engine, spec)
	if line, _ := bufio.NewReader(keyboard).ReadString('\n'); strings.TrimSpace(line) != "33 99" {
		t.Errorf("the size is %q", line)
	}
	keyboard.WriteString("\x03")
	var exit *sandbox.ExitError
	if err := s.Wait(patient(t)); !errors.As(err, &exit) || exit.Status != 130 {
		t.Errorf("Ctrl-C gave %v", err)
	}
	if after, _ := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS); *after != *before {
		t.Error("the terminal was left raw")
	}
}

func TestBadSpecIsRefused(t *testing.T) {
	t.Parallel()
	engine := sandboxtest.Plain(t)
	for want, change := range map[string]func(*sandbox.Spec){
		"name must be":         func(s *sandbox.Spec) { s.Name = "../up" },
		"nothing to run":       func(s *sandbox.Spec) { s.Command = nil },
		"or a command, not":    func(s *sandbox.Spec) { s.Workload = "relay" },
		"no built-in workload": func(s *sandbox.Spec) { s.Workload, s.Command = "absent", nil },
		"needs a sandbox":      func(s *sandbox.Spec) { s.Image, s.HostSystem = "python", false },
		"NAME=VALUE":           func(s *sandbox.Spec) { s.Env = []string{"KEY"} },
		"plain file name":      func(s *sandbox.Spec) { s.Files = map[string][]byte{"../door.sock": nil} },
		"memory limit is 5":    func(s *sandbox.Spec) { s.Limits.Memory = 5 },
		"size of /tmp":         func(s *sandbox.Spec) { s.Limits.Tmp = 1 << 40 },
		"limit on processes":   func(s *sandbox.Spec) { s.Limits.Pids = -1 },
		"CPU limit":            func(s *sandbox.Spec) { s.Limits.CPUs = -1 },
		"no such file":         func(s *sandbox.Spec) { s.Mounts = []sandbox.Mount{{Source: "absent"}} },
		"cannot appear":        func(s *sandbox.Spec) { s.Mounts = []sandbox.Mount{{Source: ".", Target: "/src"}} },
		"is not a folder":      func(s *sandbox.Spec) { s.WorkDir = os.DevNull },
	} {
		spec := shell("true")
		change(&spec)
		if _, err := engine.Start(t.Context(), spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
