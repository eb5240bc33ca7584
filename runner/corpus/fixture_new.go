package corpus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/deploy"
	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

// NewFixture makes the folder dir, holding the sample fixture for a goal, to be edited.
func NewFixture(dir string, goal corpusrules.Goal) error {
	found, _ := fs.Glob(deploy.Corpus(), "cases/"+strings.ToLower(string(goal))+"*")
	if len(found) != 1 {
		return fmt.Errorf("there is no sample for the goal %q", goal)
	}
	sample, err := fs.Sub(deploy.Corpus(), found[0])
	if err != nil {
		return err
	}
	return writeFixtures(dir, sample)
}

// NewStarter makes the folder dir, holding the reference bot and every sample fixture.
func NewStarter(dir string) error { return writeFixtures(dir, deploy.Corpus()) }

func writeFixtures(dir string, content fs.FS) error {
	err := os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o777)
	if err == nil {
		err = os.Mkdir(dir, 0o777)
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already, and is left as it is: name a new folder", dir)
	} else if err != nil {
		return err
	}
	return os.CopyFS(dir, content)
}
