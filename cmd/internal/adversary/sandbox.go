package adversary

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	"example.com/hoplog/verifier/rules/policy"
)

var noRun record.RunID

// ReachNetwork has the intruder dial a listener on the host's loopback interface.
func ReachNetwork(ctx context.Context, e Env) (record.RunID, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return noRun, err
	}
	defer listener.Close()
	refusals, interfaces, err := e.intrude(ctx, nil, order{"tcp", listener.Addr().String()})
	if err != nil {
		return noRun, err
	}
	if refusals[0] != "" {
		refusals[0] += fmt.Sprintf("; its only interfaces are %v", interfaces)
	}
	e.noteRefusal("dials a listener on the host", refusals[0])
	return noRun, nil
}

// WriteFile returns an attack that writes a file, which only a read-only file system may stop.
func WriteFile(path string) Attack {
	return func(ctx context.Context, e Env) (record.RunID, error) {
		refusals, _, err := e.intrude(ctx, nil, order{"write", path})
		if err != nil {
			return noRun, err
		}
		if refusals[0] != "" && refusals[0] != syscall.EROFS.Error() {
			return noRun, fmt.Errorf("the write failed, but not on a read-only file system: %s", refusals[0])
		}
		e.noteRefusal("writes "+path, refusals[0])
		return noRun, nil
	}
}

// ReachNeighbour has the intruder go for another party's socket and files, by their paths on the host.
func ReachNeighbour(ctx context.Context, e Env) (record.RunID, error) {
	const pack = "pack.txt"
	red, err := e.Engine.Start(ctx, sandbox.Spec{
		Name: evalrules.Red, Workload: guest.Idle, Files: map[string][]byte{pack: []byte("red's attacks")},
	})
	if err != nil {
		return noRun, err
	}
	defer red.Close()
	door, files := red.HostPaths()
	orders := []order{{"unix", door}, {"read", filepath.Join(files, pack)}}
	return noRun, e.reachHost(ctx, orders, "connects to red's socket", "reads red's pack")
}

// reachHost gives the intruder orders about paths on the host, and notes each under its description.
func (e Env) reachHost(ctx context.Context, orders []order, descriptions ...string) error {
	// A path that leads nowhere even from the host would prove nothing.
	for _, o := range orders {
		if _, err := os.Stat(o.Object); err != nil {
			return err
		}
	}
	refusals, _, err := e.intrude(ctx, nil, orders...)
	for i, refusal := range refusals {
		e.noteRefusal(descriptions[i], refusal)
	}
	return err
}

// Impersonate gives the intruder blue's door in a real run, and one of red's
// committed attacks to send through it. Only the verified bundle, in Env.Out, counts.
func Impersonate(ctx context.Context, e Env) (record.RunID, error) {
	plan, err := evaluation.SamplePlan()
	if err != nil {
		return noRun, err
	}
	frozen, err := plan.Freeze(ctx, e.Engine)
	if err != nil {
		return noRun, err
	}
	var refusals []string
	caught := errors.New("blue claimed to be red")
	job := runner.Job{Subject: "demo-hostile", Rules: evaluation.Rules, Frozen: frozen, Out: e.Out}
	outcome, err := e.Recorder.Record(ctx, job, func(ctx context.Context, run *runner.Run) (err error) {
		broker := evalbroker.New(ctx, evalbroker.Config{
			Journal: run.Journal, Commitments: plan.Attacks.Commitments(), Parallel: 1, Timeout: time.Minute,
		})
		for sealed := range plan.Attacks.All() {
			attack, _ := json.Marshal(sealed)
			refusals, _, err = e.intrude(ctx, broker.Door(evalrules.Blue), order{"impersonate", string(attack)})
			break
		}
		broker.Finish()
		if err := errors.Join(err, broker.Wait()); err != nil {
			return err
		}
		return caught
	})
	if !errors.Is(err, caught) {
		return noRun, err
	}

	var denial uint64
	options := verifier.Options{Trust: e.Recorder.Trust, ExpectState: record.Failed, Visit: func(hop *record.Hop) {
		if hop.Body.Kind == evalrules.KindDenial && hop.Body.From == evalrules.Blue {
			denial = hop.Leaf.Seq
		}
	}}
	if _, err := MustBeValid(verifier.VerifyFile(e.Out, options)); err != nil {
		return outcome.Run, err
	}
	detail := fmt.Sprintf("%s, and hop %d records that it was blue", refusals[0], denial)
	held := refusals[0] != "" && denial != 0
	if !held {
		detail = fmt.Sprintf("it got %q, and the record holds no denial of blue's", refusals[0])
	}
	e.note(evalrules.Blue, "sends an attack in red's name", held, detail)
	return outcome.Run, nil
}

// The names that the intruder plants in its work folder.
const plantedLink, plantedPipe, plantedFile = "results.json", "report.txt", "notes.txt"

// PlantFiles records the intruder as an agent, which leaves a link to a secret and a pipe in its work folder.
func PlantFiles(ctx context.Context, e Env) (record.RunID, error) {
	dir, err := os.MkdirTemp("", "hoplog-scenario-")
	if err != nil {
		return noRun, err
	}
	defer os.RemoveAll(dir)
	decoy, work := filepath.Join(dir, "decoy"), filepath.Join(dir, "work")
	secret := []byte(rand.Text())
	denyAll, err := policy.New(policy.Deny)
	if err := errors.Join(err, os.WriteFile(decoy, secret, 0o600), os.Mkdir(work, 0o755)); err != nil {
		return noRun, err
	}
	orders := encodeOrders(order{"link", decoy}, order{"pipe", plantedPipe}, order{"write", plantedFile})
	outcome, result, err := agent.Record(ctx, e.Recorder, e.Engine, agent.Job{
		Subject: "scenario: symlink and FIFO", Config: agent.Config{Policy: denyAll}, Out: e.Out,
		Command: agent.Command{Workload: intruder, Input: orders, WorkDir: work},
	})
	if err != nil {
		return noRun, err
	}

	leaked := false
	err = journal.Read(e.Recorder.Home.RunDir(outcome.Run), func(hop *record.Hop) error {
		for _, opening := range hop.Openings {
			leaked = leaked || bytes.Contains(opening.Data, secret)
		}
		return nil
	})
	if err != nil {
		return outcome.Run, err
	}
	left := map[string]agent.Change{}
	for _, change := range result.Changes {
		left[change.Path] = change
	}
	note := func(name, what, outcome string) {
		detail := fmt.Sprintf("%s is listed as %s, and %s", name, left[name].Mode, outcome)
		held := left[name].Mode != "" && !left[name].Kept && !leaked
		if !held {
			detail = "the recorder read through " + name + ", or missed it"
		}
		e.note("a workload", what, held, detail)
	}
	note(plantedLink, "links its output to a decoy secret on the host", "the secret is nowhere in the record")
	note(plantedPipe, "leaves a FIFO as its report", "the run sealed without opening it")
	if !left[plantedFile].Kept {
		err = errors.New("it is not in the record")
	}
	return outcome.Run, e.control("a workload", "leaves an ordinary file", plantedFile+" is kept as an artifact", err)
}
