package agent

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/sandbox/workdir"
)

// secondDoor returns a way round the broker among what the command is shown, or "".
func (c Command) secondDoor() (found string) {
	for _, mount := range c.Mounts {
		found = cmp.Or(found, workdir.FindDoor(mount.Source, false))
	}
	if found == "" && c.WorkDir != "" {
		return workdir.FindDoor(c.WorkDir, true)
	}
	return found
}

// keyFile returns a .env file, where the command starts, from which it could read a real key.
func (c Command) keyFile(keys secrets.Keys) string {
	dir := cmp.Or(c.WorkDir, c.Dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if !strings.HasPrefix(entry.Name(), ".env") || err != nil || c.WorkDir == "" && info.Mode()&0o004 == 0 {
			continue
		}
		if file, err := workdir.Open(dir, entry.Name()); err == nil {
			text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
			if file.Close(); keys.String(string(text)) != string(text) {
				return filepath.Join(dir, entry.Name())
			}
		}
	}
	return ""
}
