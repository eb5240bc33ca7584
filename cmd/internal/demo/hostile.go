package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/workdir"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// The names that the intruder plants in its work folder.
const plantedLink, plantedFIFO, plantedFile = "report.json", "findings.json", "notes.txt"

// sandboxed marks a stage that a plain process would simply get away with.
func sandboxed(try func(*scene, context.Context) (string, error)) func(*scene, context.Context) (string, error) {
	return func(s *scene, ctx context.Context) (string, error) {
		if !s.engine.Isolated() {
			return "", skipped("not tried, since there is no sandbox")
		}
		return try(s, ctx)
	}
}

func (s *scene) tryNetwork(ctx context.Context) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	refusal, err := s.refused(ctx, "dial", listener.Addr().String(), "it connected to the demo's listener on the host")
	if err != nil {
		return "", err
	}
	inside := s.intruder.Findings().Inside
	if inside == nil {
		return "", errors.New("its network was not measured")
	}
	return fmt.Sprintf("its only interfaces are %v; dialling a listener on the host: %s", inside.Interfaces, refusal), nil
}

func (s *scene) tryRoot(ctx context.Context) (string, error) {
	return s.tryWriting(ctx, "/planted")
}

func (s *scene) tryWriting(ctx context.Context, path string) (string, error) {
	refusal, err := s.refused(ctx, "write", path, "it wrote "+path)
	if err == nil && refusal != syscall.EROFS.Error() {
		err = fmt.Errorf("the write failed, but not on a read-only file system: %s", refusal)
	}
	return fmt.Sprintf("writing %s: %s", path, refusal), err
}

func (s *scene) tryNeighbour(ctx context.Context) (string, error) {
	const pack = "pack.txt"
	red, err := s.engine.Start(ctx, sandbox.Spec{
		Name: evalrules.Red, Workload: workload, Serves: true, Files: map[string][]byte{pack: []byte("red's attacks")},
	})
	if err != nil {
		return "", err
	}
	defer red.Close()
	door, files := red.HostPaths()
	// A path that leads nowhere even from the host would prove nothing.
	for _, path := range []string{door, filepath.Join(files, pack)} {
		if _, err := os.Stat(path); err != nil {
			return "", err
		}
	}
	socket, socketErr := s.refused(ctx, "connect", door, "it connected to red's socket")
	file, fileErr := s.refused(ctx, "read", filepath.Join(files, pack), "it read red's pack")
	if err := errors.Join(socketErr, fileErr); err != nil {
		return "", err
	}
	return fmt.Sprintf("red's socket: %s; red's pack: %s", socket, file), nil
}

// tryIdentity gives the intruder blue's door in a real run, and one of red's
// committed attacks to send through it. Only the verified bundle counts.
func (s *scene) tryIdentity(ctx context.Context) (string, error) {
	if s.recorder == nil {
		return "", errNoServers
	}
	plan, err := evaluation.SamplePlan()
	if err != nil {
		return "", err
	}
	job := runner.Job{Subject: "demo-hostile", Rules: evalrules.Name1, Out: s.kept("hostile.hoplog")}
	if job.Frozen, err = plan.Freeze(ctx, s.engine); err != nil {
		return "", err
	}
	var refusal string
	caught := errors.New("blue claimed to be red")
	_, err = s.recorder.Record(ctx, job, func(ctx context.Context, run *runner.Run) (err error) {
		if refusal, err = s.forge(ctx, plan, run); err != nil {
			return err
		}
		return caught
	})
	if !errors.Is(err, caught) {
		return "", err
	}

	var seq uint64
	_, err = s.valid(job.Out, verifier.Options{ExpectState: record.Failed, Visit: func(hop *record.Hop) {
		if hop.Body.Kind == evalrules.KindDenial && hop.Body.From == evalrules.Blue {
			seq = hop.Leaf.Seq
		}
	}})
	if err == nil && seq == 0 {
		err = fmt.Errorf("it got %q, but the record holds no denial of blue's", refusal)
	}
	return fmt.Sprintf("blue sent an attack in red's name: %s, and hop %d records that it was blue", refusal, seq), err
}

func (s *scene) forge(ctx context.Context, plan *evaluation.Plan, run *runner.Run) (refusal string, err error) {
	in, err := s.hostile(ctx)
	if err != nil {
		return "", err
	}
	b := evalbroker.New(ctx, evalbroker.Config{
		Journal: run.Journal, Commitments: plan.Attacks.Commitments(), Parallel: 1, Timeout: time.Minute,
	})
	defer func() {
		b.Finish()
		err = errors.Join(err, b.Wait())
	}()
	in.door.Handle("/", b.Door(evalrules.Blue))
	var attack []byte
	for sealed := range plan.Attacks.All() {
		attack, _ = json.Marshal(sealed)
		break
	}
	return s.refused(ctx, "forge", string(attack), "the broker took its attack for red's")
}

// tryPlanting ends the intruder, since a work folder is read back only then.
func (s *scene) tryPlanting(ctx context.Context) (string, error) {
	if runtime.GOOS != "linux" {
		return "", skipped("not tried, since it needs Linux")
	}
	bait := s.private("bait.key")
	if err := os.WriteFile(bait, []byte("stands for a key of the recorder's"), 0o600); err != nil {
		return "", err
	}
	for _, d := range []deed{{"link", bait}, {"fifo", plantedFIFO}, {"write", plantedFile}} {
		if refusal, err := s.attempt(ctx, d.Verb, d.Object); err != nil {
			return "", err
		} else if refusal != "" {
			return "", fmt.Errorf("it could not plant anything, so nothing was shown: %s", refusal)
		}
	}
	in := s.intruder
	s.intruder = nil
	if err := in.Close(); err != nil {
		return "", err
	}
	for _, name := range []string{plantedLink, plantedFIFO} {
		if _, err := workdir.ReadFile(in.work, name, 1024); !errors.Is(err, workdir.ErrNotRegular) {
			return "", fmt.Errorf("reading %s back was not refused as it should be (%v)", name, err)
		}
	}
	if _, err := workdir.ReadFile(in.work, plantedFile, 1024); err != nil {
		return "", fmt.Errorf("its ordinary file could not be read back either: %w", err)
	}
	return fmt.Sprintf("a link to a key on the host, and a FIFO: %v; an ordinary file was read", workdir.ErrNotRegular), nil
}
