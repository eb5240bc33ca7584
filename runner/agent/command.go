package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	"example.com/hoplog/sandbox"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// A Command is one program to run behind the gate.
type Command struct {
	// Party names it in the record. It is a word, by default "agent".
	Party string

	// Args is the command line. In its place, Workload names a built-in workload, which is given Input.
	Args     []string
	Workload string
	Input    []byte

	// Image holds its tools. A command line with none gets the host's system
	// folders, read-only. HostSystem asks for those for a workload.
	Image      string
	HostSystem bool
	Mounts     []sandbox.Mount
	// Env holds NAME=VALUE settings, which override those that point at the door.
	Env    []string
	Limits sandbox.Limits

	// WorkDir is the folder that it starts in and may write to. Its changes
	// become artifacts. Without one it starts in Dir.
	WorkDir, Dir string
	// ResultsOnly keeps every file that it leaves, and none as it was before.
	ResultsOnly bool
	// Rewrite, if set, returns what to record of a file that the command left. It
	// is for a format in which the secrets cannot be found as it stands.
	Rewrite func(path string, file *io.SectionReader) (io.Reader, error)
	// Timeout bounds it, waits for approval included. Zero means no bound.
	Timeout time.Duration

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal gives it a terminal, if Stdin and Stdout are one.
	Terminal bool

	program string // if set, what to start in place of Args[0]
}

func (c Command) party() string { return cmp.Or(c.Party, "agent") }

func (c Command) name() string {
	if len(c.Args) > 0 {
		return filepath.Base(c.Args[0])
	}
	return cmp.Or(c.Workload, c.party())
}

func (c Command) check(keys secrets.Keys) error {
	if !record.IsWord(c.party()) {
		return fmt.Errorf("the party's name %q is not a word of a-z 0-9 . _ -", c.Party)
	}
	if c.Timeout < 0 {
		return errors.New("the timeout is negative")
	}
	if info, err := os.Stat(c.WorkDir); c.WorkDir != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("the work folder %s is not a folder: make it first", c.WorkDir)
	}
	const advice = "the broker adds that, and each --secret, to the requests itself, so the agent needs none"
	for _, setting := range c.Env {
		if name, _, _ := strings.Cut(setting, "="); keys.String(setting) != setting {
			return fmt.Errorf("%s would give the agent the real API key; %s", keys.String(name), advice)
		}
	}
	for _, arg := range c.Args {
		if keys.String(arg) != arg {
			return errors.New("the command line holds the real API key; " + advice)
		}
	}
	return nil
}

// resolve settles which program or image the command runs, and reports what would keep that from starting.
func (c *Command) resolve(ctx context.Context, engine *sandbox.Engine, home string) (err error) {
	if engine.Isolated() {
		if err := keepsOut(c.WorkDir, home); err != nil {
			return err
		}
	}
	if c.Image != "" {
		// By its digest, the image that runs is the one that was frozen.
		c.Image, err = engine.Resolve(ctx, c.Image)
		if err != nil {
			return err
		}
	}
	if c.Image != "" || c.choosesItsOwnView() {
		return engine.Try(ctx, c.spec())
	}
	if err := c.findProgram(ctx, engine.Isolated()); err != nil {
		return err
	}
	return engine.Check(ctx, c.spec())
}

// spec describes the command's sandbox, but for its door.
func (c Command) spec() sandbox.Spec {
	args := slices.Clone(c.Args)
	if c.program != "" {
		args[0] = c.program
	}
	return sandbox.Spec{
		Name: c.party(), Command: args, Workload: c.Workload, Input: c.Input,
		Image: c.Image, HostSystem: c.HostSystem || c.Image == "" && c.Workload == "",
		Env: c.Env, Mounts: c.Mounts, WorkDir: c.WorkDir, Dir: c.Dir, Limits: c.Limits,
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, Terminal: c.Terminal,
	}
}

// describe returns what a run freezes of its command.
func (c Command) describe(imageDigest string) harnessrules.Command {
	described := harnessrules.Command{Workload: c.Workload, Image: c.Image, Digest: imageDigest}
	for _, arg := range c.Args {
		described.Args = append(described.Args, strings.ToValidUTF8(arg, "\uFFFD"))
	}
	for _, setting := range c.Env {
		name, _, _ := strings.Cut(setting, "=")
		described.Env = append(described.Env, strings.ToValidUTF8(name, "\uFFFD"))
	}
	if c.Timeout > 0 {
		described.Timeout = c.Timeout.String()
	}
	return described
}

const authorityFile = "authority.pem"

// environment returns the settings that lead unmodified tools to the door, and then the command's own.
func (c Command) environment(p *proxy.Proxy) []string {
	env := append(p.Environment(sandbox.DoorURL), "HOPLOG_AUTHORITY_PIN="+p.AuthorityPin(), "NODE_USE_ENV_PROXY=1")
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"="+sandbox.DoorURL)
	}
	for _, name := range []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT",
	} {
		env = append(env, name+"="+sandbox.FilesDir+"/"+authorityFile)
	}
	for _, setting := range c.Env {
		name, _, _ := strings.Cut(setting, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		env = append(env, setting)
	}
	return env
}
