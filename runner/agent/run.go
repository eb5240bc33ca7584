package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/text"
	"example.com/hoplog/sandbox"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/isolation"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// ErrTimeout is the error of a command that ran out of time.
var ErrTimeout = errors.New("the agent ran out of time")

// grace is how long a command has to end after SIGTERM.
const grace = 3 * time.Second

// A Result says how a command ended.
type Result struct {
	// Status is its exit status. A signal counts as 128 and its number.
	Status int `json:"status"`
	// Stopped says that hoplog ended it.
	Stopped bool `json:"stopped,omitzero"`
	// Gated says that its sandbox was measured, and left no way round the door.
	Gated bool `json:"-"`
	// Unwatched says why its programs were not all recorded, if they were not.
	Unwatched string `json:"-"`
	// Changes are those to its work folder.
	Changes []Change `json:"-"`
}

// Run runs a command until it ends. It may be called several times, also at once.
//
// A status other than 0 is no error. With an error, the Result is nil if the
// command never ran. After [ErrTimeout] the broker can go on to other commands.
func (b *Broker) Run(ctx context.Context, c Command) (*Result, error) {
	if err := c.check(b.keys); err != nil {
		return nil, err
	}
	before, err := takeSnapshot(ctx, c.WorkDir, b.keys, !c.ResultsOnly)
	if err != nil {
		return nil, err
	}
	defer before.close()
	if path := c.keyFile(b.keys); path != "" {
		b.notice("the agent can read the real API key in " + text.Line(path) + ": move that file out of its folder")
	}
	door := b.proxy.Door(c.party())
	defer door.Close()
	spec, err := b.spec(c)
	if err != nil {
		return nil, err
	}
	spec.Door = door
	waits, withdraw := context.WithCancel(context.Background())
	defer withdraw()
	spec.Exec = b.decideProgram(waits, c.party())
	box, err := b.engine.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	door.Address = box.DoorAddr()

	result := &Result{Unwatched: box.Unwatched()}
	result.Gated, err = b.admit(c.party(), box)
	if err != nil {
		return nil, err
	}
	if err := box.Run(); err != nil {
		return nil, err
	}
	stopped := b.watch(ctx, box, c.Timeout)
	// What is waiting for approval is withdrawn first, so that it cannot be granted during the grace.
	door.Close()
	withdraw()
	result.Stopped = stopped != nil
	if result.Stopped {
		result.Status = stop(box)
	} else {
		result.Status, stopped = status(box.Wait(ctx))
		stopped = cmp.Or(stopped, b.proxy.ModelErr())
	}
	// The folder is read only once nothing can still write to it.
	err = box.Close()
	if err == nil {
		b.Gate.GiveFiles(c.WorkDir) // the agent may have written new secrets
		result.Changes, err = b.recordChanges(context.WithoutCancel(ctx), c, before)
	}
	if noted := b.Gate.Note(c.party(), "exit", result); b.Gate.Err() == nil {
		err = errors.Join(err, noted)
	} else if stopped != nil {
		err = nil // it only repeats why the gate has shut
	}
	return result, errors.Join(stopped, err)
}

// spec describes a sandbox in which ordinary tools use the door, and trust the run's authority.
func (b *Broker) spec(c Command) (sandbox.Spec, error) {
	spec := c.spec()
	spec.Env = c.environment(b.proxy)
	spec.Files = map[string][]byte{authorityFile: b.proxy.Authority()}
	if !b.engine.Isolated() || !spec.HostSystem && spec.Image == "" {
		return spec, nil
	}
	mounts, err := browserPolicy(b.proxy.Authority())
	spec.Mounts = slices.Concat(spec.Mounts, mounts)
	return spec, err
}

// decideProgram returns a sandbox's Exec. The end of waits withdraws the
// programs that are waiting then. An agent that is told to stop can still
// start others, to tidy up.
func (b *Broker) decideProgram(waits context.Context, party string) func(context.Context, sandbox.Program) error {
	return func(ctx context.Context, p sandbox.Program) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		if waits.Err() == nil {
			defer context.AfterFunc(waits, cancel)()
		}
		args := make([]string, len(p.Args))
		for i, arg := range p.Args {
			args[i] = b.keys.String(arg)
		}
		return b.Gate.Exec(ctx, party, b.keys.String(p.Path), args, b.keys.String(p.Dir))
	}
}

// admit records what was measured of a sandbox, and the coverage that follows from it.
func (b *Broker) admit(party string, box *sandbox.Sandbox) (gated bool, err error) {
	report := box.Findings()
	findings := []journal.Content{journal.JSON("findings", report)}
	_, err = b.journal.Append(journal.Hop{From: party, To: "recorder", Kind: replay.KindIsolation, Content: findings})
	if err != nil {
		return false, err
	}
	coverage := agentrules.Coverage{
		Level: agentrules.Observed, Probes: probes(report),
		Programs: box.Unwatched() == "", Unrecorded: box.Unwatched(),
	}
	switch {
	case coverage.Probes == nil:
		coverage.Detail = "no sandbox kept the agent from going round the broker"
	case slices.ContainsFunc(coverage.Probes, func(p agentrules.Probe) bool { return !p.Held }):
		coverage.Detail = "the sandbox did not pass its probe"
	default:
		coverage.Level = agentrules.Gated
		coverage.Detail = "what a program does inside the sandbox, such as editing files, does not cross the broker"
	}
	if report.SecondDoor != "" {
		b.notice("any user may write to " + text.Line(report.SecondDoor) +
			", which is a way round the broker: move it, or chmod o-w")
	}
	if !coverage.Programs && b.Gate.Policy().Has(policy.TypeExec) {
		b.notice("the policy's exec rules cannot hold, because " + coverage.Unrecorded)
	}
	return coverage.Level == agentrules.Gated, b.Gate.Coverage(coverage)
}

// probes says which ways round the door were found shut. A plain process has none.
func probes(report isolation.Report) []agentrules.Probe {
	inside, host := report.Inside, report.Host
	if inside == nil {
		return nil
	}
	loopbackOnly := func(v isolation.View) bool { return slices.Equal(v.Interfaces, []string{"lo"}) }
	return []agentrules.Probe{
		{Name: "no interface but loopback", Held: loopbackOnly(inside.View) && (host == nil || loopbackOnly(host.View))},
		{Name: "no raw socket to the host", Held: !inside.ReachedHost},
		{Name: "no open socket or FIFO in a shared folder", Held: report.SecondDoor == ""},
		{Name: "isolation", Held: isolation.Judge(report).Isolation.Status == isolation.Held},
	}
}

// watch returns nil once the command has ended, or the reason to stop it.
func (b *Broker) watch(ctx context.Context, box *sandbox.Sandbox, timeout time.Duration) error {
	var late <-chan time.Time
	if timeout > 0 {
		late = time.After(timeout)
	}
	select {
	case <-box.Done():
		return nil
	case <-late:
		return fmt.Errorf("%w after %s", ErrTimeout, timeout)
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-b.Gate.Done():
		return b.Gate.Err()
	case <-b.proxy.ModelGone():
		return b.proxy.ModelErr()
	}
}

// stop asks a command to end, and returns its status. Closing the sandbox kills one that stays.
func stop(box *sandbox.Sandbox) int {
	box.Signal(syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	code, _ := status(box.Wait(ctx))
	return code
}

func status(waited error) (int, error) {
	if exit, ok := errors.AsType[*sandbox.ExitError](waited); ok {
		return exit.Status, nil
	} else if waited != nil {
		return 128 + int(syscall.SIGKILL), waited
	}
	return 0, nil
}
