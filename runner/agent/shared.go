package agent

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/broker/gateway/scrub"
	"example.com/hoplog/sandbox/folder"
)

// secondDoor returns a socket or FIFO, among what the command is shown, that any
// user may write to. A read-only mount does not shut one.
func (c Command) secondDoor() (found string) {
	search := func(top string, lent bool) {
		if top, err := filepath.EvalSymlinks(top); err == nil {
			filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
				if err != nil || entry.Type()&(fs.ModeDir|fs.ModeSocket|fs.ModeNamedPipe) == 0 {
					return nil
				}
				switch info, err := entry.Info(); {
				case err != nil:
				case !info.IsDir() && info.Mode()&0o002 != 0:
					found = path
					return filepath.SkipAll
				case info.IsDir() && !lent && path != top && info.Mode()&0o001 == 0:
					return filepath.SkipDir // the agent cannot enter it
				}
				return nil
			})
		}
	}
	for _, mount := range c.Mounts {
		search(mount.Source, false)
	}
	if c.WorkDir != "" {
		search(c.WorkDir, true)
	}
	return found
}

// keyFile returns a .env file, where the command starts, from which it could read a real key.
func (c Command) keyFile(keys scrub.Keys) string {
	dir := cmp.Or(c.WorkDir, c.Dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if !strings.HasPrefix(entry.Name(), ".env") || err != nil || c.WorkDir == "" && info.Mode()&0o004 == 0 {
			continue
		}
		if file, err := folder.Open(dir, entry.Name()); err == nil {
			text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
			if file.Close(); keys.String(string(text)) != string(text) {
				return filepath.Join(dir, entry.Name())
			}
		}
	}
	return ""
}
