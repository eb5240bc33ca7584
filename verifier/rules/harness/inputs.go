package harnessrules

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

// A frozenTest checks that the test was fixed first, and says what of it was not.
type frozenTest struct {
	l      *replay.Ledger
	inputs *Inputs                // nil if they are withheld or malformed
	due    map[string]record.Hash // the files whose artifacts have not come
	tools  string                 // what fixes the harness's own code
	begun  bool
}

func newFrozenTest(l *replay.Ledger, freeze *record.Hop) *frozenTest {
	t := &frozenTest{l: l, due: map[string]record.Hash{}}
	var command Command
	var environment Environment
	hasCommand := l.Decode(replay.Commitments, freeze, ContentCommand, &command)
	if l.Decode(replay.Commitments, freeze, ContentEnvironment, &environment) && hasCommand {
		t.judgeEnvironment(command, environment)
	}
	inputs := new(Inputs)
	if !l.Decode(replay.Commitments, freeze, ContentInputs, inputs) ||
		!l.Holds(replay.Commitments, inputs.Check()) {
		return t
	}
	t.inputs = inputs
	for _, f := range inputs.Files {
		if f.Link == "" {
			t.due[f.Path] = f.SHA256
		}
	}
	for _, left := range inputs.LeftOut {
		l.Weak(replay.Commitments, "%.80q is not frozen: %.80s", left.Path, left.Why)
	}
	if inputs.MoreLeftOut > 0 {
		l.Weak(replay.Commitments, "%d more inputs are not frozen", inputs.MoreLeftOut)
	}
	return t
}

func (t *frozenTest) judgeEnvironment(command Command, e Environment) {
	switch {
	case len(command.Args) == 0 && command.Digest == "":
		t.l.Weak(replay.Commitments, "no command line is frozen")
	case command.Digest != "":
		t.tools = "the image " + text.Short(command.Digest, 80)
	case len(e.Packages) > 0:
		list := sha256.Sum256(fmt.Appendf(nil, "%q", e.Packages))
		t.tools = fmt.Sprintf("the versions of %s (list %.6x)", text.Count(len(e.Packages), "package"), list)
	default:
		t.l.Weak(replay.Commitments,
			"the harness's own code is not frozen: it has no image, and no packages are listed")
	}
	for _, m := range e.Mounts {
		if !m.Packages {
			t.l.Weak(replay.Commitments, "the mounted path %.80q is not frozen", m.Target)
		}
	}
	for _, name := range command.Env {
		sets := func(setting string) bool { return strings.HasPrefix(setting, name+"=") }
		if !slices.ContainsFunc(e.Settings, sets) {
			t.l.Weak(replay.Commitments, "the value of the variable %.80q is not frozen", name)
		}
	}
}

// file takes an artifact that holds an input.
func (t *frozenTest) file(hop *record.Hop, path string) {
	want, due := t.due[path]
	delete(t.due, path)
	data, err := ReadContent(hop, agentrules.ContentFile, 2*MaxInputSize, t.l.OpenBlob)
	if !t.l.Holds(replay.Commitments, err) || t.inputs == nil {
		return
	}
	digest, hides := InputDigest(data)
	switch {
	case t.begun:
		t.l.Fail(replay.Commitments, "hop %d records the input %.80q after the harness began", hop.Leaf.Seq, path)
	case !due || digest != want:
		t.l.Fail(replay.Commitments, "hop %d does not hold the input that was frozen as %.80q", hop.Leaf.Seq, path)
	case hides:
		t.l.Weak(replay.Commitments, "a value in %.80q is hidden as a secret, and so is not frozen", path)
	}
}

func (t *frozenTest) finish(ending record.State) {
	switch {
	case t.inputs == nil || t.l.LacksInput(replay.Commitments):
	case len(t.due) > 0 && ending == record.Failed && !t.begun:
		t.l.Weak(replay.Commitments, "the run FAILED before it had recorded its inputs")
	case len(t.due) > 0:
		t.l.Missing(replay.Commitments, "the bundle lacks %s", text.Count(len(t.due), "frozen input"))
	default:
		t.l.Pass(replay.Commitments, "frozen first: the command, %s, and %s with the digest %s",
			t.tools, text.Count(len(t.inputs.Files), "input"), t.inputs.Digest())
	}
}
