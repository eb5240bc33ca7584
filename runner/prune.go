package runner

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
	"example.com/hoplog/verifier/rules"
	"example.com/hoplog/verifier/rules/replay"
)

const (
	// removingDir holds runs that have left the home, until their files are gone.
	removingDir = "removing"
	// prunedName has a line for each of them.
	prunedName = "pruned.jsonl"
)

// A Choice says which runs to remove. A run must meet each field that is set.
type Choice struct {
	// Before is later than the run's last hop.
	Before time.Time
	// Session and Token are the names that a gateway froze into the run.
	Session, Token string
}

// A Candidate is a run that meets a [Choice], or whose journal is too damaged to tell.
type Candidate struct {
	Summary
	// Last is the time of its last hop, and Head the hash of that leaf.
	Last time.Time
	Head record.Hash
	// Hidden says that it holds hidden values, which no bundle does.
	Hidden bool
	// Obstacle says why it cannot be removed now, or is nil.
	Obstacle error

	place rules.Place
}

// Choose returns the runs of a home that meet a choice, the oldest first. It changes nothing.
func Choose(h *home.Home, choice Choice) ([]Candidate, error) {
	if choice == (Choice{}) {
		return nil, errors.New("say which runs to remove, with --older-than or --session")
	}
	runs, err := Runs(h)
	if err != nil {
		return nil, err
	}
	var chosen []Candidate
	tokens := map[string]bool{}
	for _, summary := range slices.Backward(runs) {
		if !choice.allows(summary.Opened) {
			continue
		}
		c := Candidate{Summary: summary}
		err := c.read(h.RunDir(summary.Run), choice)
		if errors.Is(err, errOtherSession) || !choice.allows(c.Last) {
			continue
		}
		if err == nil {
			tokens[c.place.Token] = true
			err = c.settled(h)
		}
		c.Obstacle = err
		chosen = append(chosen, c)
	}
	if choice.Session != "" && len(tokens) > 1 {
		return nil, fmt.Errorf("the tokens %s each have a session of that name: choose one with --token",
			strings.Join(slices.Sorted(maps.Keys(tokens)), ", "))
	}
	return chosen, nil
}

func (c Choice) allows(t time.Time) bool { return c.Before.IsZero() || t.Before(c.Before) }

func (c Choice) names(place rules.Place) bool {
	return (c.Session == "" || c.Session == place.Session) && (c.Token == "" || c.Token == place.Token)
}

var errOtherSession = errors.New("the run is of another session")

// read goes no further than the freeze of a run that the choice does not name.
func (c *Candidate) read(dir string, choice Choice) error {
	var hops uint64
	err := journal.Read(dir, func(hop *record.Hop) error {
		hops++
		c.Last = hop.Body.Time
		c.Head = record.LeafHash(hop.RawLeaf)
		if hop.Body.Kind != record.KindFreeze {
			return nil
		}
		c.place, _ = replay.Peek[rules.Place](hop, rules.ContentSeries)
		if !choice.names(c.place) {
			return errOtherSession
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case hops < c.Hops:
		return journal.ErrBehindLog
	case !choice.names(c.place):
		return errOtherSession
	}
	c.Hidden = journal.HasHidden(dir)
	return nil
}

// settled refuses a run that the log still needs: without its journal it would stay unfinished for ever.
func (c *Candidate) settled(h *home.Home) error {
	dir := h.RunDir(c.Run)
	shipped, _ := journal.Shipped(dir)
	logged := record.Ended(c.State) && shipped >= c.Hops && !exists(unfinishedFile(h, c.Run))
	switch {
	case journal.Live(dir):
		return journal.ErrLocked
	case logged || c.Abandoned:
		return nil
	case record.Ended(c.State) || c.Interrupted:
		return fmt.Errorf("its ending may not be in the log: settle it with hoplog export %s", c.Run)
	}
	return fmt.Errorf("it is %s: to give it up, hoplog abandon %s", c.State, c.Run)
}

// Remove takes a run out of the home in one step, unless it has changed since it was chosen.
// It first notes where a copy is, which may be nowhere. Then call [Erase].
func Remove(h *home.Home, c Candidate, copyAt string) error {
	if c.Obstacle != nil {
		return c.Obstacle
	}
	if err := os.MkdirAll(h.Path(removingDir), 0o700); err != nil {
		return err
	}
	dir := h.RunDir(c.Run)
	return journal.Move(dir, h.Path(removingDir, c.Run.String()), func() error {
		var now Candidate
		if err := now.read(dir, Choice{}); err != nil {
			return err
		}
		if now.Head != c.Head {
			return errors.New("it has gained a hop meanwhile: prune again")
		}
		return notePruned(h, c, copyAt)
	})
}

// notePruned holds none of the run's content, nor its session's name.
func notePruned(h *home.Home, c Candidate, copyAt string) error {
	line, err := json.Marshal(struct {
		Run    record.RunID `json:"run"`
		Last   time.Time    `json:"last"`
		Pruned time.Time    `json:"pruned"`
		Copy   string       `json:"copy"`
	}{c.Run, c.Last.UTC(), time.Now().UTC(), strings.ToValidUTF8(copyAt, "\ufffd")})
	if err != nil {
		return err
	}
	f, err := os.OpenFile(h.Path(prunedName), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(line, '\n'))
	return errors.Join(err, f.Sync(), f.Close())
}

// Erase deletes the files of every run that was removed, also by a process that was then killed.
// Hidden values are shredded.
func Erase(h *home.Home) error {
	ids, err := idsIn(h.Path(removingDir))
	for _, id := range ids {
		dir := h.Path(removingDir, id.String())
		// The control plane keeps the hashes of a run's tokens in a folder of the same name.
		control := h.Path("control", id.String())
		err = errors.Join(err, markFinished(h, id), os.RemoveAll(control), journal.ShredAll(dir), os.RemoveAll(dir))
	}
	return err
}
