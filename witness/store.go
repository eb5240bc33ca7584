package witness

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

const formatLine = "hoplog witness state 1"

// A store is the state folder:
//
//	format          formatLine
//	lock            held while a witness runs
//	logs            the logs that lists have added, as a list
//	ID.checkpoint   the last one cosigned, where ID is the hash of the origin
//	ID.fork         the first request with another root at the cosigned size
//	ID.refused      a recent request whose proof failed
type store struct {
	dir  string
	lock *flock.Flock
	// open is held for reading during a write, so that close waits for it.
	open sync.RWMutex
}

func lockStore(dir string) (*store, error) {
	s := &store{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking the state folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another witness is using %s: stop it first, since two could cosign two forks", dir)
	}
	return s, nil
}

func createStore(dir string) error {
	path := filepath.Join(dir, "format")
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s holds a witness's state already, and that is created only once", dir)
	}
	s, err := lockStore(dir)
	if err != nil {
		return err
	}
	defer s.close()
	// The folder's own name must outlast a power cut too.
	return errors.Join(s.write(path, []byte(formatLine+"\n")), syncDir(filepath.Join(dir, "..")))
}

func openStore(dir string) (*store, error) {
	path := filepath.Join(dir, "format")
	format, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no witness's state. Check the path, and that its disk is mounted. "+
			"Only for a key that has never cosigned, run hoplog witness create", dir)
	}
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(string(format)) != formatLine {
		return nil, fmt.Errorf("%s does not say %q: upgrade hoplog, or name the witness's own folder",
			path, formatLine)
	}
	return lockStore(dir)
}

func (s *store) loadDiscovered() ([]listedLog, error) {
	path := filepath.Join(s.dir, "logs")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	logs, err := parseList(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return logs, nil
}

func (s *store) saveDiscovered(logs []listedLog) error {
	data := []byte(listHeader + "\n")
	for _, l := range logs {
		data = fmt.Appendf(data, "\nvkey %s\norigin %s\n", l.vkey, l.origin)
	}
	return s.write(filepath.Join(s.dir, "logs"), data)
}

func (s *store) close() error {
	s.open.Lock()
	defer s.open.Unlock()
	return s.lock.Unlock()
}

func (s *store) path(id string) string { return filepath.Join(s.dir, id+".checkpoint") }

// load returns nil for a log that was never cosigned.
func (s *store) load(id string) (cosigned []byte, at time.Time, err error) {
	info, err := os.Stat(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, at, nil
	} else if err != nil {
		return nil, at, err
	}
	cosigned, err = os.ReadFile(s.path(id))
	return cosigned, info.ModTime(), err
}

func (s *store) save(id string, cosigned []byte) error { return s.write(s.path(id), cosigned) }

// keep stores a refused request after the checkpoint that it failed to extend.
func (s *store) keep(id string, forked bool, cosigned, request []byte) (string, error) {
	path := filepath.Join(s.dir, id+".refused")
	if forked {
		path = filepath.Join(s.dir, id+".fork")
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	if err := s.write(path, fmt.Appendf(nil, "# cosigned\n%s# refused\n%s", cosigned, request)); err != nil {
		return "", err
	}
	return path, nil
}

func (s *store) write(path string, data []byte) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if !s.lock.Locked() {
		return errors.New("the witness has been closed")
	}
	if err := atomic.WriteFile(path, bytes.NewReader(data)); err != nil {
		return err
	}
	return syncDir(s.dir)
}

// syncDir makes a rename durable. Windows has no such call, and there the
// rename itself writes through.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
