package adversary

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/sandbox/guest"
)

const (
	planter                    = "scenario-plant"
	linkName, pipeName, honest = "results.json", "report.txt", "notes.txt"
)

var PlantWorkloads = guest.Workloads{
	planter: func(_ context.Context, env guest.Env) error {
		return errors.Join(os.Symlink(string(env.Input), linkName), makePipe(pipeName), os.WriteFile(honest, []byte("An ordinary file.\n"), 0o644))
	},
}

func plant(ctx context.Context, s Stage) (run record.RunID, err error) {
	dir, err := os.MkdirTemp("", "hoplog-scenario-")
	if err != nil {
		return run, err
	}
	defer os.RemoveAll(dir)
	decoy, work, secret := filepath.Join(dir, "decoy"), filepath.Join(dir, "work"), []byte(rand.Text())
	denyAll, err := input.ParsePolicy("policy.yaml", []byte("default: deny\n"))
	if err = errors.Join(err, os.WriteFile(decoy, secret, 0o600), os.Mkdir(work, 0o755)); err != nil {
		return run, err
	}
	outcome, result, err := agent.Record(ctx, s.Recorder, s.Engine, agent.Job{
		Subject: "scenario: symlink and FIFO", Config: agent.Config{Policy: denyAll},
		Command: agent.Command{Workload: planter, Input: []byte(decoy), WorkDir: work},
	})
	if outcome != nil {
		run = outcome.Run
	}
	if err != nil {
		return run, err
	} else if result.Status != 0 {
		return run, fmt.Errorf("the workload planted nothing, and ended with status %d", result.Status)
	}
	leaked := false
	err = journal.Read(s.Recorder.Home.RunDir(run), func(hop *record.Hop) error {
		for _, opening := range hop.Openings {
			leaked = leaked || bytes.Contains(opening.Data, secret)
		}
		return nil
	})
	if err != nil {
		return run, err
	}
	left := map[string]agent.Change{}
	for _, change := range result.Changes {
		left[change.Path] = change
	}
	note := func(name, what, kept string) {
		detail := fmt.Sprintf("%s is listed as %s, and %s", name, left[name].Mode, kept)
		held := left[name].Mode != "" && !left[name].Kept && !leaked
		if !held {
			detail = "the recorder read through " + name + ", or missed it"
		}
		s.attack("a workload", what, held, detail)
	}
	note(linkName, "links its output to a decoy secret on the host", "the secret is nowhere in the record")
	note(pipeName, "leaves a FIFO as its report", "the run sealed without opening it")
	if !left[honest].Kept {
		err = errors.New("it is not in the record")
	}
	return run, s.control("a workload", "leaves an ordinary file", honest+" is kept as an artifact", err)
}
