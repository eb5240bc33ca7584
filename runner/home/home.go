// Package home lays out the folder in which hoplog keeps its state. Call [Open].
//
//	version        "hoplog home 1\n"
//	keys/NAME.key  private keys, each beside its public NAME.pub
//	trust.policy   the log and the witnesses that this home pins; hand it to reviewers
//	recorders      the public keys that this home's log admits
//	log/           the embedded log, as C2SP tiles; it holds no secret
//	seen/          the newest checkpoint of each log, and the log server last used
//	runs/ID/       each run's journal, with all its content
//	unfinished/ID  an empty file for each run that is not yet ended and in a checkpoint
//	search/        the search index, which can be built again
//	pruned.jsonl   each run that was removed, and where its copy was
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

const versionLine = "hoplog home 1\n"

// A Home is a state folder. Several processes may use one at once.
type Home struct {
	Dir string
}

// Locate returns the home at dir without making it. An empty dir means
// $HOPLOG_HOME, or else hoplog in the XDG data folder.
func Locate(dir string) (*Home, error) {
	if dir == "" {
		dir = os.Getenv("HOPLOG_HOME")
	}
	if data := os.Getenv("XDG_DATA_HOME"); dir == "" && filepath.IsAbs(data) {
		dir = filepath.Join(data, "hoplog")
	}
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return nil, fmt.Errorf("set HOPLOG_HOME to a folder for hoplog's state: %w", err)
		}
		dir = filepath.Join(user, ".local", "share", "hoplog")
	}
	dir, err := filepath.Abs(dir)
	return &Home{dir}, err
}

// Open is [Locate], and makes the home on first use, readable by its owner alone.
func Open(dir string) (*Home, error) {
	h, err := Locate(dir)
	if err != nil {
		return nil, err
	}
	if err := h.checkVersion(); !errors.Is(err, fs.ErrNotExist) {
		return h, err
	}
	for _, folder := range []string{h.RunsDir(), filepath.Dir(h.KeyFile(Recorder))} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, fmt.Errorf("making hoplog's home (set HOPLOG_HOME to choose another): %w", err)
		}
	}
	recorder, err := h.Key(Recorder)
	if err != nil {
		return nil, err
	}
	return h, h.locked(func() error {
		const comment = "# The recorders that this home's log admits: one public key a line.\n"
		if err := writeNew(h.RecordersFile(), comment+recorder.VKey()+"\n"); err != nil {
			return err
		}
		return writeNew(h.Path("version"), versionLine)
	})
}

// Existing is [Locate] for a home that must be there already.
func Existing(dir string) (*Home, error) {
	h, err := Locate(dir)
	if err != nil {
		return nil, err
	}
	err = h.checkVersion()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a hoplog home: name the folder that holds keys/ and runs/", h.Dir)
	}
	return h, err
}

func (h *Home) checkVersion() error {
	text, err := os.ReadFile(h.Path("version"))
	switch {
	case err != nil || string(text) == versionLine:
		return err
	case strings.HasPrefix(string(text), "hoplog home "):
		return fmt.Errorf("the home %s is %w", h.Dir, record.ErrNewerFormat)
	}
	return fmt.Errorf("%s is not a hoplog home: set HOPLOG_HOME to a new or an empty folder", h.Dir)
}

// Path returns the path of a file or folder in the home.
func (h *Home) Path(elem ...string) string { return filepath.Join(h.Dir, filepath.Join(elem...)) }

// TrustFile returns the path of the home's trust file.
func (h *Home) TrustFile() string { return h.Path("trust.policy") }

// RecordersFile returns the path of the list of recorders that the home's log admits.
func (h *Home) RecordersFile() string { return h.Path("recorders") }

// LogDir returns the folder of the home's log.
func (h *Home) LogDir() string { return h.Path("log") }

// RunsDir returns the folder that holds a folder for each run.
func (h *Home) RunsDir() string { return h.Path("runs") }

// RunDir returns the folder of one run.
func (h *Home) RunDir(id record.RunID) string { return h.Path("runs", id.String()) }

// Trust reads the trust file of the home's log. A home that has no log yet gets one of its own to pin.
func (h *Home) Trust() (*trust.Policy, error) {
	choice, err := h.ChooseLog(LogChoice{})
	if err != nil && exists(h.TrustFile()) {
		// The pins still serve, though the home does not know where that log is.
		return trust.Load(h.TrustFile())
	}
	if err != nil {
		return nil, err
	}
	return trust.Load(choice.TrustFile)
}

// locked keeps two first uses from making two sets of keys.
func (h *Home) locked(do func() error) error {
	lock := flock.New(h.Path("keys", "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// writeNew writes a private file whole, unless it is there already.
func writeNew(path, text string) error {
	if exists(path) {
		return nil
	}
	return atomic.WriteFile(path, strings.NewReader(text))
}
