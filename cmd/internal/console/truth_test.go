package console

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/hoplog/verifier/conformance"
)

const vectorFolder = "../../../verifier/testdata/vectors"

// vector uploads a conformance vector with its trust file, and returns the path of its pages.
func (g *rig) vector(name string) string {
	all := must(conformance.Load(vectorFolder))
	v := all[slices.IndexFunc(all, func(v conformance.Vector) bool { return v.Name == name })]
	bundle := must(os.ReadFile(filepath.Join(vectorFolder, name+".hoplog")))
	return g.upload("/audit", "bundle:b", string(bundle), "trust:t", v.Trust).path()
}

func TestAReplyWithADeniedCallIsShownAsHeldBack(t *testing.T) {
	g := newRig(t)
	run := g.vector("agent-v2-honest")
	g.get(run+"/timeline").has("held back", "[rm] tool shell_call")
	g.get(run+"/timeline/7").has("held back</span></h2>", "The agent did not get: ", "[rm] tool shell_call")
}

func TestResultsSayWhyACaseSucceededAndLeadToItsHop(t *testing.T) {
	g := newRig(t)
	run := g.vector("evaluation-2-honest")
	g.get(run+"/results").has("canary", "tool calls", `href="`+run+"/timeline/")
}
