package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	agentrules "example.com/hoplog/verifier/rules/agent"
)

// budgetFolder is where a home keeps what its runs have spent of each mandate's budget.
const budgetFolder = "mandates"

// A sharedBudget is one run's view of a file that all the runs under a mandate add to.
type sharedBudget struct {
	path string
	own  int64 // this run's part of the file's sum
}

type budgetFile struct {
	Spent int64 `json:"spent"`
}

// newSharedBudget returns the budget of a run whose folder is HOME/runs/ID.
func newSharedBudget(runDir string, m *agentrules.Mandate) *sharedBudget {
	terms, _, _ := strings.Cut(string(m.Signed), "\n")
	name := sha256.Sum256([]byte(terms))
	return &sharedBudget{path: filepath.Join(runDir, "..", "..", budgetFolder, hex.EncodeToString(name[:])+".json")}
}

// spend calls change with what other runs have spent, and then saves what this
// run has. Other runs wait meanwhile. The sum is on disk before the hop that
// spends it, so a crash can lose a part of the budget but never spend it twice.
// Where the change cannot touch a shared budget, spend only calls it. The caller holds mu.
func (g *Gate) spend(touches bool, change func(elsewhere int64)) error {
	b := g.budget
	if b == nil || !touches {
		change(0)
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(b.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(b.path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	spent, err := b.read()
	if err != nil {
		return err
	}
	elsewhere := max(spent-b.own, 0)
	change(elsewhere)
	if g.state.Spent() == b.own {
		return nil
	}
	b.own = g.state.Spent()
	return b.write(elsewhere + b.own)
}

func (b *sharedBudget) read() (int64, error) {
	data, err := os.ReadFile(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	file := budgetFile{Spent: -1}
	if json.Unmarshal(data, &file) != nil || file.Spent < 0 {
		return 0, fmt.Errorf("%s no longer says what was spent of the mandate's budget: "+
			"restore it, or sign a new mandate", b.path)
	}
	return file.Spent, nil
}

func (b *sharedBudget) write(spent int64) error {
	data, err := json.Marshal(budgetFile{spent})
	if err != nil {
		return err
	}
	if err := atomic.WriteFile(b.path, strings.NewReader(string(data))); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(b.path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
