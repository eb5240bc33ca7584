// Package self makes the running binary startable in any image, under any
// user id. Call [Stage].
package self

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"
)

// Name is the file that Stage makes: the binary, or a link to it.
const Name = "hoplog"

// The loader, and the libraries' folder, of a binary that is linked dynamically.
const (
	loader = "lib/loader"
	libs   = "lib"
)

// A Program is the running binary as a container sees it.
type Program struct {
	Files map[string]string // host paths, by where to mount each within one folder
	dir   string
}

// Argv starts the binary whose files are mounted in root. Its own arguments follow.
func (p *Program) Argv(root string) []string {
	if p.Files[loader] == "" {
		return []string{path.Join(root, Name)}
	}
	return []string{path.Join(root, loader), "--library-path", path.Join(root, libs), path.Join(root, Name)}
}

// Stage describes the running binary, and keeps what it must in dir.
//
// A binary that is linked dynamically brings the loader and the libraries that
// it runs with now, so an image's own are neither needed nor trusted.
func Stage(dir string) (*Program, error) {
	p := &Program{Files: map[string]string{Name: filepath.Join(dir, Name)}, dir: dir}
	if err := p.Refresh(); err != nil {
		return nil, err
	}
	exe, err := elf.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer exe.Close()
	for _, header := range exe.Progs {
		if header.Type != elf.PT_INTERP {
			continue
		}
		name, err := io.ReadAll(header.Open())
		if err != nil {
			return nil, err
		}
		p.Files[loader] = strings.TrimRight(string(name), "\x00")
		return p, p.addLibraries()
	}
	return p, nil
}

// addLibraries adds the loaded libraries, under the names that the loader
// looks for.
func (p *Program) addLibraries() error {
	proc, err := procfs.Self()
	if err != nil {
		return err
	}
	regions, err := proc.ProcMaps()
	if err != nil {
		return err
	}
	for _, region := range regions {
		file := strings.TrimSuffix(region.Pathname, " (deleted)")
		if !region.Perms.Execute || !strings.Contains(filepath.Base(file), ".so") || strings.Contains(file, "/ld-") {
			continue
		}
		library, err := elf.Open(file)
		if err != nil {
			return err
		}
		names, _ := library.DynString(elf.DT_SONAME)
		library.Close()
		for _, name := range names {
			p.Files[path.Join(libs, name)] = file
		}
	}
	return nil
}

// Refresh makes sure that the staged file is still the running binary, and
// that anyone may run it. A link does, unless the binary is private or an
// upgrade has replaced it; then it is copied. Calls must not overlap.
func (p *Program) Refresh() error {
	staged := filepath.Join(p.dir, Name)
	if info, err := os.Lstat(staged); err == nil && info.Mode().IsRegular() {
		return nil
	}
	exe, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer exe.Close()
	running, err := exe.Stat()
	if err != nil {
		return err
	}
	if name, err := os.Executable(); err == nil {
		if info, err := os.Stat(name); err == nil && os.SameFile(info, running) && info.Mode()&0o005 == 0o005 {
			if err := os.Symlink(name, staged); !errors.Is(err, os.ErrExist) {
				return err
			}
			return nil
		}
	}
	fresh, err := os.CreateTemp(p.dir, "copy-")
	if err != nil {
		return err
	}
	_, err = io.Copy(fresh, exe)
	if err = errors.Join(err, fresh.Chmod(0o755), fresh.Close()); err != nil {
		return fmt.Errorf("copying the binary for the sandbox: %w", err)
	}
	return os.Rename(fresh.Name(), staged)
}
