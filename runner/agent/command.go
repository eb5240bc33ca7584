package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	"example.com/hoplog/sandbox"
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
	// Timeout bounds it, waits for approval included. Zero means no bound.
	Timeout time.Duration

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal gives it a terminal, if Stdin and Stdout are one.
	Terminal bool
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
	for _, mount := range c.Mounts {
		if _, err := os.Stat(mount.Source); err != nil {
			return fmt.Errorf("cannot mount %s: %w", mount.Source, errors.Unwrap(err))
		}
	}
	const advice = "the broker adds it to each model call, so the agent needs none"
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

// keepsOut refuses a work folder that would hand the agent hoplog's keys or records.
func keepsOut(workDir, home string) error {
	if workDir != "" && (holds(workDir, home) || holds(home, workDir)) {
		return fmt.Errorf("the work folder %s overlaps %s, which holds hoplog's keys: choose another, or move HOPLOG_HOME",
			workDir, home)
	}
	return nil
}

// holds reports whether inner is outer or lies in it, by whatever links.
func holds(outer, inner string) bool {
	want, err := os.Stat(outer)
	if err != nil {
		return false
	}
	path, _ := filepath.Abs(inner)
	for path, _ = filepath.EvalSymlinks(path); ; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, want) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// frozen describes the command, whose Image is by now a digest. Values in the
// environment are left out, because they are often secrets.
func (c Command) frozen(imageName string) []journal.Content {
	described := struct {
		Args     []string `json:"args,omitempty"`
		Workload string   `json:"workload,omitempty"`
		Image    string   `json:"image,omitempty"`
		Digest   string   `json:"image_digest,omitempty"`
		Env      []string `json:"env,omitempty"`
		Timeout  string   `json:"timeout,omitempty"`
	}{Workload: c.Workload, Image: imageName, Digest: c.Image}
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
	return []journal.Content{journal.JSON("command", described)}
}

// Placeholder is what an agent gets in place of an API key.
const Placeholder = "hoplog-placeholder"

const authorityFile = "authority.pem"

// environment returns the settings that lead unmodified tools to the door, and then the command's own.
func (c Command) environment(authorityPin string) []string {
	env := []string{
		"HOPLOG_DOOR=" + sandbox.DoorURL,
		"HOPLOG_AUTHORITY_PIN=" + authorityPin,
		"OPENAI_BASE_URL=" + sandbox.DoorURL + "/v1",
		"OPENAI_API_BASE=" + sandbox.DoorURL + "/v1",
		"ANTHROPIC_BASE_URL=" + sandbox.DoorURL,
		"OPENAI_API_KEY=" + Placeholder,
		"ANTHROPIC_API_KEY=" + Placeholder,
		"NODE_USE_ENV_PROXY=1",
	}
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

// StartHere makes the command start in the current folder, which it may read
// but not write. The error says why that folder is not shown to it instead.
func (c *Command) StartHere(isolated bool) error {
	here, err := os.Getwd()
	if err != nil || !isolated {
		c.Dir = here
		return err
	}
	userHome, _ := os.UserHomeDir()
	for _, wide := range []string{userHome, os.TempDir(), "/tmp", "/etc", "/var", "/run", "/home", "/proc", "/sys", "/dev"} {
		if holds(here, wide) {
			return errors.New("it holds your home, temporary or system files")
		}
	}
	entries, _ := os.ReadDir(here)
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && info.Mode()&fs.ModeSymlink == 0 && info.Mode()&0o004 != 0
	}) {
		return errors.New("only you may read its files, and the agent is another user")
	}
	c.Dir, c.Mounts = here, append([]sandbox.Mount{{Source: here}}, c.Mounts...)
	return nil
}

// Unseen returns where the host has the command's program, if a sandbox with
// the host's system folders would not have it. The agent then gets another of
// that name, or none: the usual lot of a Python or Node from a version manager.
func (c Command) Unseen() string {
	if len(c.Args) == 0 || c.Image != "" {
		return ""
	}
	found, err := exec.LookPath(c.Args[0])
	if err != nil || !filepath.IsAbs(found) {
		return ""
	}
	target, _ := filepath.EvalSymlinks(found)
	for _, path := range []string{found, target} {
		// By its folder, since holds would follow a link to the program.
		shows := func(m sandbox.Mount) bool {
			return m.Target == "" && (m.Source == path || holds(m.Source, filepath.Dir(path)))
		}
		if !sandbox.InHostSystem(path) && !shows(sandbox.Mount{Source: c.WorkDir}) && !slices.ContainsFunc(c.Mounts, shows) {
			return path
		}
	}
	return ""
}
