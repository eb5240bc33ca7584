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

// Root is the folder of a sandbox in which the binary's files are mounted.
const Root = "/.hoplog"

// A Program is the running binary as a container sees it.
type Program struct {
	Files map[string]string // host paths, by the path to mount each at
	Argv  []string          // starts the binary; its own arguments follow
	dir   string
}

// Stage describes the running binary, and keeps what it must in dir.
//
// A binary that is linked dynamically brings the loader and the libraries that
// it runs with now, so an image's own are neither needed nor trusted.
func Stage(dir string) (*Program, error) {
	binary := path.Join(Root, Name)
	p := &Program{Files: map[string]string{binary: filepath.Join(dir, Name)}, Argv: []string{binary}, dir: dir}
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
		loader, err := io.ReadAll(header.Open())
		if err != nil {
			return nil, err
		}
		lib := path.Join(Root, "lib")
		p.Files[lib+"/loader"] = strings.TrimRight(string(loader), "\x00")
		p.Argv = []string{lib + "/loader", "--library-path", lib, binary}
		return p, p.addLibraries(lib)
	}
	return p, nil
}

// addLibraries adds the loaded libraries, under the names that the loader
// looks for.
func (p *Program) addLibraries(lib string) error {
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
			p.Files[path.Join(lib, name)] = file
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
