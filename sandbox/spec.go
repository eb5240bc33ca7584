package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/term"

	"example.com/hoplog/sandbox/internal/wire"
)

// In a Spec's Command and Env, the guest replaces these with their values. It
// also sets variables of the same names.
const (
	DoorURL  = "${" + wire.VarDoor + "}"  // the door, as http://127.0.0.1:PORT
	Port     = "${" + wire.VarPort + "}"  // the loopback port on which a command that Serves must listen
	FilesDir = "${" + wire.VarFiles + "}" // the folder that holds the Spec's Files
)

// A Spec says what to run. Only Name and something to run are required.
type Spec struct {
	Name string // of the party: letters, digits, dots, dashes and underscores

	Image      string // a name or digest in the local store; "" is the empty image
	HostSystem bool   // mount the host's system folders read-only in the empty image

	Workload string   // a built-in workload, see package guest; or
	Command  []string // a command; with neither, the image's own
	Input    []byte   // for a built-in workload

	// Env holds NAME=VALUE pairs. Of the host's own variables only PATH, LANG,
	// LC_ALL, TERM and TZ pass.
	Env    []string
	Files  map[string][]byte // read-only, by name, in FilesDir
	Mounts []Mount

	// WorkDir is a host folder that the workload starts in and may write, at
	// the same path. It belongs to the sandbox's user id until Close. The
	// workload can read all of it, so it must hold no keys.
	WorkDir string
	// WorkTarget is where a container shows WorkDir, if not at the same path.
	WorkTarget string
	Dir        string // where to start instead, as the workload sees it
	Limits     Limits // not applied to a plain process

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Terminal       bool // give it a terminal, if Stdin and Stdout are one

	// Door gets every request from inside, CONNECT and upgrades too. It is the
	// party's identity: nothing in a request says who sent it.
	Door http.Handler

	Serves bool // the workload is a server, for [Sandbox.Client]
	Port   int  // fixes the port of a command that Serves

	// Exec, if set, is asked about each program in the sandbox, the command
	// included, before it runs. With an error the program prints that, and exits
	// with [StatusDenied]. Calls may overlap. The context ends if the process is
	// killed or the sandbox closes. Not every host can do this: see
	// [Sandbox.Unwatched].
	Exec func(context.Context, Program) error

	trial bool // it is started only for [Engine.Try]
}

// A Program is what a process is about to run, as the kernel has loaded it.
// Its text is hostile, and not always UTF-8.
type Program struct {
	Path string   // with links resolved; for a script, its interpreter
	Args []string // the first is only what the caller chose to call it
	Dir  string
}

// StatusDenied is the exit status of a denied program. A shell gives the same
// for one that it may not execute.
const StatusDenied = 126

// A Mount shows a host file or folder read-only. The workload has a user id
// of its own, so it can read only what anyone may.
type Mount struct {
	Source string
	Target string // "" is the same path, the only choice for a plain process

	// With no Source, Target is a file that holds Content, or an empty folder.
	Content     []byte
	EmptyFolder bool
}

// systemFolders are what HostSystem mounts. Most of /etc stays out: files that
// anyone may read there still hold proxy passwords and registry tokens.
var systemFolders = strings.Fields(`
	/usr /bin /sbin /lib /lib32 /lib64 /opt /nix/store /var/cache/fontconfig
	/etc/alternatives /etc/ld.so.cache /etc/localtime /etc/os-release /etc/nsswitch.conf
	/etc/mime.types /etc/protocols /etc/services /etc/terminfo /etc/fonts
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf
	/etc/python3* /etc/java* /etc/chromium.d`)

// InHostSystem reports whether a Spec with HostSystem shows this absolute path.
func InHostSystem(path string) bool {
	holds := func(folder string) bool { return strings.HasPrefix(path, folder+"/") }
	return slices.ContainsFunc(systemFolders, holds)
}

// Limits bound a sandbox. A zero field takes its default.
type Limits struct {
	// Memory is in bytes, 2 GiB by default. One process may allocate three
	// quarters of it, so that an allocation fails before the kernel must kill.
	Memory int64
	Tmp    int64   // bytes in /tmp, which count as memory; an eighth of it by default
	Pids   int     // processes and threads; 512 by default
	CPUs   float64 // 2 by default
}

// MinMemory is the least Memory in which the guest can start.
const MinMemory = 256 << 20

func (l Limits) withDefaults() (Limits, error) {
	l.Memory = cmp.Or(l.Memory, 2<<30)
	l.Tmp = cmp.Or(l.Tmp, l.Memory/8)
	l.Pids = cmp.Or(l.Pids, 512)
	l.CPUs = min(cmp.Or(l.CPUs, 2), float64(runtime.NumCPU()))
	switch {
	case l.Memory < MinMemory || l.Memory > 1<<50:
		return l, fmt.Errorf("the memory limit is %d bytes, and must be from 256 MiB to 1 PiB", l.Memory)
	case l.Tmp < 1<<20 || l.Tmp > l.Memory/2:
		return l, fmt.Errorf("the size of /tmp is %d bytes, and must be from 1 MiB to half the memory limit", l.Tmp)
	case l.Pids < 32 || l.Pids > 1<<20:
		return l, fmt.Errorf("the limit on processes is %d, and must be from 32 to 1,048,576", l.Pids)
	case !(l.CPUs >= 0.05):
		return l, fmt.Errorf("the CPU limit is %v, and must be at least 0.05", l.CPUs)
	}
	// The kernel counts whole pages, and would round /tmp up past what was asked.
	const largestPage = 64 << 10
	l.Memory -= l.Memory % largestPage
	l.Tmp -= l.Tmp % largestPage
	return l, nil
}

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,62}$`)

// complete checks s, fills in its defaults and makes its paths absolute.
func (s *Spec) complete() (err error) {
	switch {
	case !validName.MatchString(s.Name):
		return errors.New("the name must be 1 to 63 letters, digits, dots, dashes or underscores")
	case s.Workload != "" && len(s.Command) > 0:
		return errors.New("it can run a built-in workload or a command, not both")
	case s.Workload == "" && len(s.Command) == 0 && s.Image == "":
		return errors.New("there is nothing to run: give a command or an image")
	case s.HostSystem && s.Image != "":
		return errors.New("it can have an image or the host's system folders, not both")
	}
	for i, pair := range s.Env {
		if strings.IndexByte(pair, '=') < 1 {
			return fmt.Errorf("variable %d is not of the form NAME=VALUE", i+1) // its text may be a secret
		}
	}
	for name := range s.Files {
		if !filepath.IsLocal(name) || filepath.Base(name) != name {
			return fmt.Errorf("%q is not a plain file name", name)
		}
	}
	s.Limits, err = s.Limits.withDefaults()
	if err != nil {
		return err
	}
	s.Mounts = slices.Clone(s.Mounts)
	for i := range s.Mounts {
		if err := s.Mounts[i].complete(); err != nil {
			return err
		}
	}
	if s.WorkDir != "" {
		s.WorkDir, err = realPath(s.WorkDir)
		if err != nil {
			return fmt.Errorf("work folder: %w", err)
		}
		if info, err := os.Stat(s.WorkDir); err != nil || !info.IsDir() {
			return fmt.Errorf("the work folder %s is not a folder", s.WorkDir)
		}
	}
	s.WorkTarget = cmp.Or(s.WorkTarget, s.WorkDir)
	s.Terminal = s.Terminal && isTerminal(s.Stdin) && isTerminal(s.Stdout)
	if s.Door == nil {
		s.Door = http.NotFoundHandler()
	}
	return nil
}

func (m *Mount) complete() (err error) {
	if m.Source != "" {
		m.Source, err = filepath.Abs(m.Source)
		if err != nil {
			return err
		}
		if _, err := os.Stat(m.Source); err != nil {
			return fmt.Errorf("cannot mount %s: %w", m.Source, errors.Unwrap(err))
		}
	}
	m.Target = filepath.Clean(cmp.Or(m.Target, m.Source))
	if !filepath.IsAbs(m.Target) {
		return fmt.Errorf("the mount point %q is not an absolute path", m.Target)
	}
	return nil
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// hostEnv returns the named variables of this process, where they are set.
func hostEnv(names ...string) (env []string) {
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// setup returns the guest's instructions. The Spec's variables override base.
func (s *Spec) setup(base []string, scratch string) wire.Setup {
	return wire.Setup{
		Name: s.Name, Workload: s.Workload, Input: s.Input, Command: s.Command,
		Env: slices.Concat(hostEnv("LANG", "LC_ALL", "TERM", "TZ"), base,
			[]string{"HOME=" + scratch, "TMPDIR=" + scratch}, s.Env),
		Dir:    cmp.Or(s.Dir, s.WorkDir, scratch),
		Serves: s.Serves, Port: s.Port, Terminal: s.Terminal, Trial: s.trial,
	}
}

// writeFiles makes the folder that a sandbox shares with the runner, with the
// Spec's files. Modes are set apart from creation, where the umask would apply.
func (s *Spec) writeFiles(dir string) error {
	files := filepath.Join(dir, wire.FilesDir)
	err := errors.Join(os.MkdirAll(files, 0o755), os.Chmod(dir, 0o755), os.Chmod(files, 0o755))
	for name, data := range s.Files {
		path := filepath.Join(files, name)
		err = errors.Join(err, os.WriteFile(path, data, 0o644), os.Chmod(path, 0o644))
	}
	return err
}
