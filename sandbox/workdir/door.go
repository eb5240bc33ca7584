package workdir

import (
	"io/fs"
	"path/filepath"
)

// FindDoor returns a socket or FIFO under top that any user may write to, or "".
// A read-only mount does not shut one, so to a workload it is a way round the
// broker. A folder that is lent to the workload is searched whole; in any other,
// what a stranger cannot enter is passed over.
func FindDoor(top string, lent bool) (found string) {
	top, err := filepath.EvalSymlinks(top)
	if err != nil {
		return ""
	}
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
			return filepath.SkipDir
		}
		return nil
	})
	return found
}
