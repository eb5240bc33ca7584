package agent

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/broker/gateway/scrub"
	"example.com/hoplog/sandbox/folder"
)

// secondDoor returns a way round the broker among what the command is shown, or "".
func (c Command) secondDoor() (found string) {
	for _, mount := range c.Mounts {
		found = cmp.Or(found, folder.FindDoor(mount.Source, false))
	}
	if found == "" && c.WorkDir != "" {
		return folder.FindDoor(c.WorkDir, true)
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
