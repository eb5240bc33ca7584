package home

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"

	"example.com/hoplog/log/trust"
)

// The files in seen/, besides a checkpoint for each log.
const (
	seenDir    = "seen"
	serverName = "server"       // the URL of the log server last used
	trustName  = "trust.policy" // a copy of the trust file that was given with it
	noLogName  = "no-log"       // there if the home was told to make no log of its own
)

// A LogChoice says which log to use.
type LogChoice struct {
	URL       string // empty for the home's own log
	TrustFile string
}

// ChooseLog completes what a command named. With no URL the log is the home's
// own, if that was ever started, and otherwise the server that the home last used.
func (h *Home) ChooseLog(named LogChoice) (LogChoice, error) {
	data, err := os.ReadFile(h.Path(seenDir, serverName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return named, err
	}
	server := strings.TrimSpace(string(data))
	choice := named
	if choice.URL == "" && !h.ownLogStarted() {
		choice.URL = server
	}
	if choice.URL == "" {
		if _, err := h.Key(Log); err != nil {
			return named, err
		}
	}
	copied := h.Path(seenDir, trustName)
	if choice.URL != "" && exists(copied) && (choice.URL == server || !exists(h.TrustFile())) {
		choice.TrustFile = cmp.Or(choice.TrustFile, copied)
	}
	if choice.TrustFile == "" && !exists(h.TrustFile()) {
		return named, errors.New("this home pins no log: get the log's trust file from its operator, " +
			"and pass it with --trust")
	}
	choice.TrustFile = cmp.Or(choice.TrustFile, h.TrustFile())
	return choice, nil
}

// ownLogStarted reports whether the home's own log has a history, wherever that is now.
func (h *Home) ownLogStarted() bool {
	if exists(h.LogDir()) {
		return true
	}
	key, err := ReadKey(h.KeyFile(Log))
	return err == nil && exists(h.checkpointFile(key.Note().Name()))
}

// RememberLog notes a log server that has answered, and the trust file that pinned it.
func (h *Home) RememberLog(choice LogChoice, policy *trust.Policy) error {
	if choice.TrustFile == h.TrustFile() {
		if err := os.Remove(h.Path(seenDir, trustName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	} else if err := update(h.Path(seenDir, trustName), policy.Text()); err != nil {
		return err
	}
	return update(h.Path(seenDir, serverName), []byte(choice.URL+"\n"))
}

// ForgoLog keeps the home from making a log of its own on first use.
func (h *Home) ForgoLog() error { return update(h.Path(seenDir, noLogName), nil) }

// ForgoesLog reports whether the home has no log of its own, and was told to make none or has runs in another.
func (h *Home) ForgoesLog() bool {
	if exists(h.KeyFile(Log)) {
		return false
	}
	runs, _ := os.ReadDir(h.RunsDir())
	return len(runs) > 0 || exists(h.Path(seenDir, noLogName))
}

func (h *Home) checkpointFile(origin string) string {
	return h.Path(seenDir, fmt.Sprintf("%x.checkpoint", sha256.Sum256([]byte(origin))))
}

// Newest returns the newest checkpoint that the home has seen from a log, or nil.
func (h *Home) Newest(origin string) (*trust.Checkpoint, error) {
	path := h.checkpointFile(origin)
	signed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	cp, err := trust.Peek(signed)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w): replace it with the checkpoint of this home's newest bundle",
			path, err)
	}
	return cp, nil
}

// Remember keeps cp as the newest checkpoint of its log. It takes no lock, so
// that a stopped process holds up nobody. A race can leave the older of two, which is true as well.
func (h *Home) Remember(cp *trust.Checkpoint) error {
	if known, err := h.Newest(cp.Origin); err != nil || known != nil && known.Size >= cp.Size {
		return err
	}
	return update(h.checkpointFile(cp.Origin), cp.Signed)
}

// update replaces a file whole, unless it holds data already.
func update(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}
