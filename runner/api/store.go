package api

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/natefinch/atomic"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
)

// The files of a run's folder under Config.Dir. The number is the format's
// version. All but the first hold secrets, and go when the run ends.
const (
	runFile  = "run.1.json"  // a stored
	redFile  = "red.1.json"  // red's half of a plan
	blueFile = "blue.1.json" // blue's half
	planFile = "plan.1.json" // the whole, as frozen
)

// durations lets a plan spell its own as "5m0s".
var durations = json.ExperimentalSupportFormatTag(true)

// exportsDir holds bundles while they are being sent.
const exportsDir = "exports"

// stored is what a server knows of a run beyond its journal, which alone gives its state.
type stored struct {
	Settings         Settings `json:"settings"`
	Tokens           []grant  `json:"tokens"`
	DefenceSubmitted bool     `json:"defence_submitted"`
	PackCommitted    bool     `json:"pack_committed"`
	Done             int      `json:"done"` // set when the work is over
	Total            int      `json:"total"`
	Isolated         *bool    `json:"isolated,omitzero"` // set at the start
	Results          *Results `json:"results,omitzero"`
	Reason           string   `json:"reason,omitzero"`
}

func (r *run) path(name string) string {
	return filepath.Join(r.server.config.Dir, r.id.String(), name)
}

// write replaces a file whole, and returns once it is on disk.
func (r *run) write(name string, v any) error {
	data, err := json.Marshal(v, durations)
	if err != nil {
		return err
	}
	if err := atomic.WriteFile(r.path(name), bytes.NewReader(data)); err != nil {
		return err
	}
	// A revocation must outlive a power cut. Windows cannot sync a folder, and need not.
	if dir, err := os.Open(r.path("")); err == nil {
		dir.Sync()
		dir.Close()
	}
	return nil
}

func (r *run) read(name string, v any) error {
	data, err := os.ReadFile(r.path(name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v, durations)
}

func (r *run) snapshot() stored {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stored
}

// update changes what is stored, on disk first, or not at all.
func (r *run) update(change func(*stored) error) error {
	r.updating.Lock()
	defer r.updating.Unlock()
	next := r.snapshot()
	next.Tokens = slices.Clone(next.Tokens)
	if err := change(&next); err != nil {
		return err
	}
	if err := r.write(runFile, &next); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stored = next
	return nil
}

func (r *run) forgetSecrets(names ...string) {
	for _, name := range names {
		os.Remove(r.path(name))
	}
}

// load passes over a run that it cannot read: one damaged file must not stop every other run.
func (s *Server) load() error {
	if err := os.RemoveAll(filepath.Join(s.config.Dir, exportsDir)); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.config.Dir)
	for _, entry := range entries {
		if id, err := record.ParseRunID(entry.Name()); err == nil {
			if err := s.loadRun(id); err != nil {
				s.config.Logger.Error("a run is left out", "run", id, "cause", err)
			}
		}
	}
	return err
}

func (s *Server) loadRun(id record.RunID) error {
	summary, err := runner.Summarize(s.config.Recorder.Home, id)
	if err != nil {
		return err
	}
	r := s.newRun(summary)
	if err := r.read(runFile, &r.stored); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: its creation was cut short, or a newer hoplog wrote it", err)
	} else if err != nil {
		return err
	}
	if record.Ended(r.state) {
		r.forgetSecrets(redFile, blueFile, planFile)
	} else if !take(s.open) {
		return fmt.Errorf("%d runs are open already", MaxOpen)
	}
	s.add(r)
	return nil
}

// add makes a stored run reachable.
func (s *Server) add(r *run) {
	for _, g := range r.stored.Tokens {
		s.admit(r, &g)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs[r.id] = r
}
