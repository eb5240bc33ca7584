package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/workdir"
)

// StartHere makes the command start in the current folder, which it may read
// but not write. The error says why that folder is not shown to it instead.
func (c *Command) StartHere(isolated bool) error {
	here, err := os.Getwd()
	if err != nil || !isolated {
		c.Dir = here
		return err
	}
	userHome, _ := os.UserHomeDir()
	wide := append(strings.Fields("/tmp /etc /var /run /home /proc /sys /dev"), userHome, os.TempDir())
	if slices.ContainsFunc(wide, func(folder string) bool { return holds(here, folder) }) {
		return errors.New("it holds your home, temporary or system files")
	}
	entries, _ := os.ReadDir(here)
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && info.Mode()&fs.ModeSymlink == 0 && info.Mode()&0o004 != 0
	}) {
		return errors.New("only you may read its files, and the agent is another user")
	}
	c.Dir = here
	c.Mounts = append([]sandbox.Mount{{Source: here}}, c.Mounts...)
	return nil
}

// keepsOut refuses a work folder that would hand the agent hoplog's keys or records.
func keepsOut(workDir, home string) error {
	if workDir != "" && (holds(workDir, home) || holds(home, workDir)) {
		return fmt.Errorf("the work folder %s overlaps %s, which holds hoplog's keys: "+
			"choose another, or move HOPLOG_HOME", workDir, home)
	}
	return nil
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
		data, _ := workdir.ReadFile(dir, entry.Name(), 1<<20)
		if keys.String(string(data)) != string(data) {
			return filepath.Join(dir, entry.Name())
		}
	}
	return ""
}
