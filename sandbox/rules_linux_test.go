package sandbox

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"example.com/hoplog/sandbox/internal/podman"
)

func TestDoctorNamesEachMissingPrerequisite(t *testing.T) {
	fixes := func(files map[string]string, programs ...string) (fixes []string) {
		m := machine{root: fstest.MapFS{}, uid: 1000, user: "ada", lookPath: func(name string) (string, error) {
			if !slices.Contains(programs, name) {
				return "", exec.ErrNotFound
			}
			return name, nil
		}}
		for name, text := range files {
			m.root.(fstest.MapFS)[name] = &fstest.MapFile{Data: []byte(text)}
		}
		for _, c := range m.checks() {
			if c.Status != OK {
				fixes = append(fixes, c.Fix)
			}
		}
		return fixes
	}
	got := fixes(map[string]string{
		"etc/subuid": "other:100000:65536\nada:165536:100\n", "proc/sys/user/max_user_namespaces": "0\n",
	}, "dnf")
	want := []string{
		"sudo dnf install podman", "sudo dnf install runc", "sudo dnf install shadow-utils",
		"sudo usermod --add-subuids 165636-231171 ada && podman system migrate",
		"sudo usermod --add-subgids 100000-165535 ada && podman system migrate",
		"sudo sysctl -w user.max_user_namespaces=15000",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the fixes %q, want %q", got, want)
	}
	ready := map[string]string{"etc/subuid": "ada:100000:65536", "etc/subgid": "1000:100000:65536"}
	if got := fixes(ready, "podman", "crun", "newuidmap"); got != nil {
		t.Errorf("a ready machine got the fixes %q", got)
	}
}

func TestWorkFolderMayNotHoldTheRunner(t *testing.T) {
	home, _ := realPath(t.TempDir())
	t.Setenv("HOME", home)
	for work, allowed := range map[string]bool{
		home + "/job": true, "/scratch/job": true, "/scratch/sess": true,
		home: false, "/": false, "/scratch": false, "/usr": false, "/etc": false,
	} {
		if err := checkSharing(&Spec{WorkDir: work}, "/scratch/session"); (err == nil) != allowed {
			t.Errorf("%s: %v", work, err)
		}
	}
}

func TestSELinuxRelabelsOnlyWhatIsTheSandboxsOwn(t *testing.T) {
	c := new(podman.Container)
	want := map[string]string{"/s/1-red/shared": "ro Z", "/s/hoplog": "ro z", "/usr": "ro", "/job": "rw Z"}
	for source, options := range want {
		c.Mounts = append(c.Mounts, specs.Mount{Type: "bind", Source: source, Options: []string{options[:2]}})
	}
	level := label(c, "/s/1-red")
	for _, m := range c.Mounts {
		if got := strings.Join(m.Options, " "); got != want[m.Source] || c.SELinux[0] != "level:"+level {
			t.Errorf("%s has the options %q, at %q", m.Source, got, c.SELinux)
		}
	}
}

func TestOutputKeepsBothEndsOfAFlood(t *testing.T) {
	var o output
	w := o.to(nil, true)
	for _, text := range []string{"first", strings.Repeat(".", 1<<20), "last"} {
		w.Write([]byte(text))
	}
	if got := o.excerpt(); len(got) > 3*kept || !strings.HasPrefix(got, "first") || !strings.HasSuffix(got, "last") {
		t.Errorf("kept %d bytes", len(got))
	}
}
