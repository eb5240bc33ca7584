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

	specs "github.com/opencontainers/runtime-spec/specs-go"
)

// guestRoot returns a folder in which a container will see the guest, the door
// and its files. An image cannot know the name, and so cannot have put a link
// or a library of its own there.
func guestRoot() string { return "/.hoplog-" + strings.ToLower(rand.Text()[:12]) }

// mounts lists all that a container sees beside its image. dir is its
// folder on the host, and root is from guestRoot.
func (c *containers) mounts(spec *Spec, dir, root string) ([]specs.Mount, error) {
	hosts, empty := filepath.Join(dir, "hosts"), filepath.Join(dir, "empty")
	err := os.WriteFile(hosts, []byte("127.0.0.1 localhost sandbox\n::1 localhost\n"), 0o644)
	if err = errors.Join(err, os.Chmod(hosts, 0o644), os.Mkdir(empty, 0o755), os.Chmod(empty, 0o755)); err != nil {
		return nil, err
	}
	readOnly := map[string]string{"/etc/hosts": hosts, filepath.Join(root, sharedDir): filepath.Join(dir, sharedDir)}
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
	for _, m := range spec.Mounts {
		if err := expose(readOnly, m, empty); err != nil {
			return nil, err
		}
	}
	delete(readOnly, spec.WorkDir)

	bind := func(source, target, access string) specs.Mount {
		return specs.Mount{Type: "bind", Source: source, Destination: target,
			Options: []string{"rbind", "rprivate", "nosuid", "nodev", access}}
	}
	mounts := []specs.Mount{{Type: "tmpfs", Source: "tmpfs", Destination: "/tmp",
		Options: []string{"rw", "exec", "nosuid", "nodev", "notmpcopyup", "mode=1777", fmt.Sprint("size=", spec.Limits.Tmp)}}}
	for _, target := range slices.Sorted(maps.Keys(readOnly)) {
		mounts = append(mounts, bind(readOnly[target], target, "ro"))
	}
	if spec.WorkDir != "" {
		mounts = append(mounts, bind(spec.WorkDir, spec.WorkDir, "rw"))
	}
	return mounts, nil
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
		if info, err := entry.Info(); err == nil && (info.IsDir() || info.Mode().IsRegular()) && info.Mode()&0o004 != 0 {
			mounts[filepath.Join(m.Target, entry.Name())], readable = filepath.Join(m.Source, entry.Name()), true
		}
	}
	if len(entries) == 0 && info.IsDir() {
		mounts[m.Target] = empty
		return nil
	}
	if len(entries) > maxEntryMounts {
		return fmt.Errorf("only you can enter %s, and such a folder is mounted with at most %d entries: open it with chmod -R o+rX",
			m.Source, maxEntryMounts)
	}
	if !readable {
		return fmt.Errorf("the sandbox has a user id of its own, and could not read %s: allow that with chmod -R o+rX",
			m.Source)
	}
	return nil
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
