package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"example.com/hoplog/sandbox/workdir"
)

// guestRoot returns a folder in which a container will see the guest, the door
// and its files. An image cannot know the name, and so cannot have put a link
// or a library of its own there.
func guestRoot() string { return "/.hoplog-" + strings.ToLower(rand.Text()[:12]) }

// mounts lists all that a container sees beside its image. dir is its
// folder on the host, and root is from guestRoot.
func (c *containers) mounts(spec *Spec, dir, root string) ([]specs.Mount, error) {
	empty := filepath.Join(dir, "empty")
	if err := errors.Join(os.Mkdir(empty, 0o755), os.Chmod(empty, 0o755)); err != nil {
		return nil, err
	}
	readOnly := map[string]string{filepath.Join(root, sharedDir): filepath.Join(dir, sharedDir)}
	for name, source := range c.program.Files {
		readOnly[filepath.Join(root, name)] = source
	}
	if spec.HostSystem {
		for _, pattern := range systemFolders {
			paths, _ := filepath.Glob(pattern)
			for _, path := range paths {
				if _, err := os.Stat(path); err == nil {
					readOnly[path] = path
				}
			}
		}
	}
	hosts := Mount{Target: "/etc/hosts", Content: []byte("127.0.0.1 localhost sandbox\n::1 localhost\n")}
	for i, m := range append([]Mount{hosts}, spec.Mounts...) {
		var err error
		switch {
		case m.Source != "":
			err = expose(readOnly, m, empty)
		case m.EmptyFolder:
			readOnly[m.Target] = empty
		default:
			file := filepath.Join(dir, fmt.Sprint("file-", i))
			readOnly[m.Target] = file
			err = errors.Join(os.WriteFile(file, m.Content, 0o644), os.Chmod(file, 0o644))
		}
		if err != nil {
			return nil, err
		}
	}
	delete(readOnly, spec.WorkTarget)

	bind := func(source, target, access string) specs.Mount {
		return specs.Mount{Type: "bind", Source: source, Destination: target,
			Options: []string{"rbind", "rprivate", "nosuid", "nodev", access}}
	}
	tmpfs := func(target, execution string, size int64) specs.Mount {
		return specs.Mount{Type: "tmpfs", Source: "tmpfs", Destination: target,
			Options: []string{"rw", execution, "nosuid", "nodev", "notmpcopyup", "mode=1777", fmt.Sprint("size=", size)}}
	}
	// From Podman 4.7 on, its own /dev/shm is read-only along with the root.
	mounts := []specs.Mount{tmpfs("/tmp", "exec", spec.Limits.Tmp), tmpfs("/dev/shm", "noexec", sharedMemory)}
	for _, target := range slices.Sorted(maps.Keys(readOnly)) {
		mounts = append(mounts, bind(readOnly[target], target, "ro"))
	}
	if spec.WorkDir != "" {
		mounts = append(mounts, bind(spec.WorkDir, spec.WorkTarget, "rw"))
	}
	return mounts, nil
}

// sharedMemory is the size of /dev/shm.
const sharedMemory = 64 << 20

// mountPoints returns where a container with these mounts should have
// something mounted. A folder brings along what the host has mounted in it.
func mountPoints(mounts []specs.Mount) ([]string, error) {
	table, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, err
	}
	var points []string
	for _, m := range mounts {
		points = append(points, m.Destination)
		source, err := realPath(m.Source)
		if err != nil || m.Type != "bind" {
			continue
		}
		for _, inner := range table {
			if rest, inside := strings.CutPrefix(inner.Mountpoint, source+"/"); inside {
				points = append(points, filepath.Join(m.Destination, rest))
			}
		}
	}
	if fips, _ := os.ReadFile("/proc/sys/crypto/fips_enabled"); string(fips) == "1\n" {
		// These are how Podman passes FIPS mode on.
		points = append(points, "/run/secrets", "/etc/crypto-policies/back-ends", "/etc/crypto-policies/config")
	}
	return points, nil
}

// maxEntryMounts is the most entries of a private folder that expose mounts.
const maxEntryMounts = 200

// expose adds m to the mounts. The workload could not enter a private folder,
// such as mktemp makes, so its files and folders are mounted one by one; they
// keep their own modes. The folder empty stands in for one with no entries.
func expose(mounts map[string]string, m Mount, empty string) error {
	info, err := os.Stat(m.Source)
	switch {
	case err != nil:
		return err
	case !info.IsDir() && !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder, and would be a second door", m.Source)
	case info.Mode()&0o004 != 0 && (!info.IsDir() || info.Mode()&0o001 != 0):
		mounts[m.Target] = m.Source
		return nil
	}
	entries, _ := os.ReadDir(m.Source)
	readable := false
	for _, entry := range entries[:min(len(entries), maxEntryMounts)] {
		// Mounting a link would show what it points at.
		info, err := entry.Info()
		if err == nil && (info.IsDir() || info.Mode().IsRegular()) && info.Mode()&0o004 != 0 {
			mounts[filepath.Join(m.Target, entry.Name())] = filepath.Join(m.Source, entry.Name())
			readable = true
		}
	}
	if len(entries) == 0 && info.IsDir() {
		mounts[m.Target] = empty
		return nil
	}
	if len(entries) > maxEntryMounts {
		return fmt.Errorf("only you can enter %s, and such a folder is mounted with at most %d entries: "+
			"open it with chmod -R o+rX", m.Source, maxEntryMounts)
	}
	if !readable {
		return fmt.Errorf("the sandbox has a user id of its own, and could not read %s: allow that with chmod -R o+rX",
			m.Source)
	}
	return nil
}

// secondDoor returns a socket or FIFO among the Spec's mounts that the workload could write to, or "".
func (s *Spec) secondDoor() (found string) {
	for _, m := range s.Mounts {
		if found == "" && m.Source != "" {
			found = workdir.FindDoor(m.Source, false)
		}
	}
	if found == "" && s.WorkDir != "" {
		return workdir.FindDoor(s.WorkDir, true)
	}
	return found
}

// checkSharing refuses mounts that would break the sandbox or lay open the runner.
func checkSharing(spec *Spec, session string) error {
	within := func(path, folder string) bool {
		rel, err := filepath.Rel(folder, path)
		return err == nil && filepath.IsLocal(rel)
	}
	reserved := func(target string) bool {
		return target == "/" || target == "/tmp" || within(target, "/proc") || within(target, "/sys") || target == "/dev"
	}
	for _, m := range spec.Mounts {
		if reserved(m.Target) {
			return fmt.Errorf("nothing can be mounted at %s, which the sandbox needs for itself", m.Target)
		}
	}
	if spec.WorkDir == "" {
		return nil
	}
	home, err := os.UserHomeDir()
	if err == nil {
		home, _ = realPath(home)
	}
	if within(home, spec.WorkDir) || within(session, spec.WorkDir) || reserved(spec.WorkDir) ||
		slices.Contains(systemFolders, spec.WorkDir) || spec.WorkDir == "/etc" || spec.WorkDir == "/var" {
		return fmt.Errorf("the work folder %s holds your home, temporary or system files: choose one for this job alone",
			spec.WorkDir)
	}
	return nil
}
