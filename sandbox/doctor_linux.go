package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/hoplog/sandbox/internal/session"
)

// A machine is what the prerequisites are read from.
type machine struct {
	root     fs.FS
	lookPath func(string) (string, error)
	uid      int
	user     string
}

func prerequisites() []Check {
	m := machine{os.DirFS("/"), exec.LookPath, os.Geteuid(), strconv.Itoa(os.Geteuid())}
	if u, err := user.LookupId(m.user); err == nil {
		m.user = u.Username
	}
	temp := Check{Name: "temp", Status: OK, Detail: os.TempDir() + " can be written"}
	if err := unix.Access(os.TempDir(), unix.W_OK|unix.X_OK); err != nil {
		temp = Check{"temp", Missing, os.TempDir() + ": " + err.Error(), "set TMPDIR to a folder that you can write"}
	}
	return append(m.checks(), temp)
}

func (m machine) read(path string) string {
	text, _ := fs.ReadFile(m.root, path)
	return strings.TrimSpace(string(text))
}

func (m machine) checks() []Check {
	checks := []Check{
		m.program("podman", "podman", "podman", "podman"),
		m.program("runtime", "runc", "runc", "runc", "/usr/sbin/runc", "crun"),
	}
	if m.uid == 0 {
		return checks
	}
	namespaces := Check{Name: "userns", Status: OK, Detail: "users may make user namespaces"}
	for _, setting := range [][2]string{
		{"user.max_user_namespaces", "15000"}, {"kernel.unprivileged_userns_clone", "1"},
	} {
		if m.read("proc/sys/"+strings.ReplaceAll(setting[0], ".", "/")) == "0" {
			namespaces = Check{"userns", Missing, "user namespaces are turned off",
				"sudo sysctl -w " + setting[0] + "=" + setting[1]}
		}
	}
	return append(checks, m.program("uidmap", "uidmap", "shadow-utils", "newuidmap"),
		m.subordinate("subuid"), m.subordinate("subgid"), namespaces)
}

// program checks that one of the programs is installed. The packages are
// Debian's and Fedora's.
func (m machine) program(name, deb, rpm string, programs ...string) Check {
	for _, program := range programs {
		if path, err := m.lookPath(program); err == nil {
			return Check{Name: name, Status: OK, Detail: path}
		}
	}
	fix := "install " + programs[0] + " with your package manager"
	for _, installer := range [][2]string{
		{"apt-get", "install " + deb}, {"dnf", "install " + rpm},
		{"pacman", "-S " + strings.TrimSuffix(rpm, "-utils")},
	} {
		if _, err := m.lookPath(installer[0]); err == nil {
			fix = "sudo " + installer[0] + " " + installer[1]
			break
		}
	}
	return Check{name, Missing, programs[0] + " is not installed", fix}
}

// subordinate checks the user's ids in /etc/subuid or /etc/subgid.
func (m machine) subordinate(file string) Check {
	services := "\n" + m.read("etc/nsswitch.conf")
	if strings.Contains(services, "\nsubid:") && !strings.Contains(services, "subid: files") {
		return Check{Name: file, Status: OK, Detail: "left to the directory service that nsswitch.conf names"}
	}
	own, free := 0, 100000
	for line := range strings.Lines(m.read("etc/" + file)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) != 3 {
			continue
		}
		first, _ := strconv.Atoi(fields[1])
		count, _ := strconv.Atoi(fields[2])
		free = max(free, first+count)
		if fields[0] == m.user || fields[0] == strconv.Itoa(m.uid) {
			own += count
		}
	}
	detail := fmt.Sprintf("%s has %d ids in /etc/%s", m.user, own, file)
	if own >= session.SubordinateIDs {
		return Check{Name: file, Status: OK, Detail: detail}
	}
	return Check{file, Missing, fmt.Sprintf("%s, and needs %d", detail, session.SubordinateIDs),
		fmt.Sprintf("sudo usermod --add-%ss %d-%d %s && podman system migrate", file, free, free+65535, m.user)}
}
