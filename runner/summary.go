package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

// summaryName is a cache in the folder of each run that has ended and is wholly
// in the log. Without it the journal is read again, so it is never synced.
const summaryName = "summary.1.json"

// minPrefix is the fewest digits that may stand for a run's id.
const minPrefix = 4

// A Summary is a run's line in a list. It comes from the home, unverified.
type Summary struct {
	Run     record.RunID `json:"run"`
	Subject string       `json:"subject"`
	State   record.State `json:"state"`
	Hops    uint64       `json:"hops"`
	Rules   string       `json:"rules"` // empty before the freeze
	Solo    bool         `json:"solo"`
	Opened  time.Time    `json:"opened"`
	// Interrupted is set if the run has not ended, no process has it open, and it can never go on.
	Interrupted bool `json:"interrupted,omitzero"`
	// Abandoned is set if the run was given up before its ending reached the log.
	Abandoned bool `json:"abandoned,omitzero"`
	// Problem says why the journal could not be read to its end.
	Problem string `json:"problem,omitempty"`
}

func (s *Summary) add(hop *record.Hop) (err error) {
	s.State, err = record.NextState(s.State, hop)
	if err != nil {
		return err
	}
	s.Hops++
	switch hop.Body.Kind {
	case record.KindOpen:
		var setting record.Setting
		err = hop.Decode(record.ContentSetting, &setting)
		s.Run = hop.Leaf.Run
		s.Subject, _ = record.CutPlanTag(hop.Leaf.Subject)
		s.Opened = hop.Body.Time
		s.Solo = setting.Solo
	case record.KindFreeze:
		var rules []byte
		rules, err = hop.Content(record.ContentRules)
		s.Rules = string(rules)
	}
	return err
}

func (s *Summary) save(dir string) {
	if data, err := json.Marshal(s); err == nil {
		os.WriteFile(filepath.Join(dir, summaryName), data, 0o600)
	}
}

// Summarize describes one run of a home.
func Summarize(h *home.Home, id record.RunID) (Summary, error) {
	dir := h.RunDir(id)
	var cached Summary
	data, err := os.ReadFile(filepath.Join(dir, summaryName))
	if err == nil && json.Unmarshal(data, &cached) == nil {
		return cached, nil
	}
	// The lock is looked at first, or a run that ends meanwhile would seem interrupted.
	live := journal.Live(dir)
	summary := Summary{Run: id, Abandoned: exists(filepath.Join(dir, abandonedName))}
	err = journal.Read(dir, summary.add)
	summary.Interrupted = !live && summary.orphaned()
	return summary, err
}

// Runs describes every run of a home, the newest first.
func Runs(h *home.Home) ([]Summary, error) {
	ids, err := RunIDs(h)
	if err != nil {
		return nil, err
	}
	runs := make([]Summary, 0, len(ids))
	for _, id := range ids {
		summary, err := Summarize(h, id)
		if neverBegan(err) {
			continue
		} else if err != nil {
			summary.Problem = err.Error()
		}
		runs = append(runs, summary)
	}
	slices.SortFunc(runs, func(a, b Summary) int {
		return cmp.Or(b.Opened.Compare(a.Opened), slices.Compare(a.Run[:], b.Run[:]))
	})
	return runs, nil
}

// neverBegan tells a folder that is still being made, or whose maker died before its first hop.
func neverBegan(err error) bool {
	return errors.Is(err, journal.ErrEmpty) || errors.Is(err, fs.ErrNotExist)
}

// RunIDs returns the id of each run that has a folder in a home.
func RunIDs(h *home.Home) ([]record.RunID, error) { return idsIn(h.RunsDir()) }

// idsIn returns the names in a folder that are ids of runs.
func idsIn(dir string) ([]record.RunID, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []record.RunID
	for _, entry := range entries {
		if id, err := record.ParseRunID(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// Find returns the one run of a home whose id starts with prefix.
func Find(h *home.Home, prefix string) (record.RunID, error) {
	if id, err := record.ParseRunID(prefix); err == nil && exists(h.RunDir(id)) {
		return id, nil
	}
	ids, err := RunIDs(h)
	if err != nil {
		return record.RunID{}, err
	}
	ids = slices.DeleteFunc(ids, func(id record.RunID) bool {
		return !strings.HasPrefix(id.String(), strings.ToLower(prefix))
	})
	switch {
	case len(prefix) < minPrefix:
		err = fmt.Errorf("give at least %d digits of the run's id", minPrefix)
	case len(ids) == 0:
		err = fmt.Errorf("there is no run %q in %s: hoplog runs lists them", prefix, h.Dir)
	case len(ids) > 1:
		err = fmt.Errorf("%d runs start with %s: give more digits", len(ids), prefix)
	default:
		return ids[0], nil
	}
	return record.RunID{}, err
}
