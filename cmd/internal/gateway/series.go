package gateway

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"path/filepath"
	"sync"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/verifier/rules"
	"example.com/hoplog/verifier/rules/policy"
)

// A series is all the runs of one token. Its folder holds:
//
//	series.json   its id, how many runs it has had, and its account
//	sessions/     for each session, by the hash of its name, the last run that ended
//	made          the stored responses that it may refer to
//
// The first two are written when a run ends. The journals of the runs that have not ended hold the rest.
type series struct {
	dir, token string
	id         record.Hash
	account    *gate.Account
	made       *madeIDs
	// sessions and requests count what it has open, under the lock of its [Pool].
	sessions, requests int

	mu   sync.Mutex // orders the runs' numbers, and the writes of series.json
	runs uint64
}

// seriesFile is series.json. The account is a [*gate.Account] to write, and a [policy.Account] to read.
type seriesFile[A any] struct {
	ID      record.Hash `json:"id"`
	Runs    uint64      `json:"runs"`
	Account A           `json:"account"`
}

// A sessionFile names the last run of a session that has ended.
type sessionFile struct {
	Part uint64       `json:"part"`
	Run  record.RunID `json:"run"`
	Head record.Hash  `json:"head"`
}

// seriesDir adds a prefix, so that no name is empty or special to a file system.
func seriesDir(poolDir, token string) string { return filepath.Join(poolDir, "series", "of-"+token) }

func seriesPath(dir string) string { return filepath.Join(dir, "series.json") }

func sessionPath(dir, session string) string {
	return filepath.Join(dir, "sessions", record.Hash(sha256.Sum256([]byte(session))).String()+".json")
}

// loadSeries reads a series that has no open run, or starts one.
func loadSeries(poolDir, token string) (*series, error) {
	dir := seriesDir(poolDir, token)
	var file seriesFile[policy.Account]
	if err := readJSON(seriesPath(dir), &file); err != nil {
		return nil, err
	}
	s := &series{
		dir: dir, token: token, id: file.ID, runs: file.Runs, account: gate.NewAccount(file.Account),
		made: &madeIDs{path: filepath.Join(dir, "made")},
	}
	if s.id != (record.Hash{}) {
		return s, nil
	}
	rand.Read(s.id[:])
	return s, s.save()
}

func (s *series) save() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return writeJSON(seriesPath(s.dir), seriesFile[*gate.Account]{s.id, s.runs, s.account})
}

// freeze gives a run the series' next number, and puts its freeze on disk. A number is
// used up only by a freeze that holds it, so no failure leaves a gap. It does not wait for the log.
func (s *series) freeze(run *runner.Run, place *rules.Place, terms *Terms) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	place.Number = s.runs + 1
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	err := run.Freeze(noWait, terms.rules(),
		append(terms.frozen(), journal.JSON(rules.ContentSeries, place))...)
	if run.State() != record.Frozen {
		return err
	}
	s.runs++
	return nil
}
