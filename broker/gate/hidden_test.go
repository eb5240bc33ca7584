package gate_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules/policy"
)

const hides = `
  - {name: tools, action: tool, decision: allow}
  - {name: web, action: http, decision: allow}
  - {name: pay, action: tool, tools: pay, decision: ask}
hidden: {fields: [account, pin], patterns: 'XX\d{6}'}`

// holders returns the folder of each file under root that holds text.
func holders(root, text string) (found []string) {
	must(0, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			found = append(found, filepath.Base(filepath.Dir(path)))
		}
		return nil
	}))
	return found
}

func TestHiddenValuesAreInOnePlaceUntilShredded(t *testing.T) {
	run := runnertest.Start(t, hides, gate.Config{})
	root, g := filepath.Dir(run.Out), run.Gate
	paid := waiting(t.Context(), run, call("pay", `{"account":"s3cret-account","pin":"s3cret-pin","payee":"Example"}`))
	if text := run.Waiting("Example").Text; strings.Contains(text, "s3cret") || len(holders(root, "s3cret")) != 2 {
		t.Errorf("while it waits, the values are in %v, and the approver reads:\n%s", holders(root, "s3cret"), text)
	}
	action := run.Waiting("pay").Seq
	run.Answer("pay", true)
	must(0, <-paid)

	// Each other way by which a value could come back into the record.
	must(0, send(t.Context(), run, call("echo", "{}"), "<p>s3cret-account</p>"))
	pass := must(g.Decide(t.Context(), "agent", policy.Request{
		Route: policy.RouteHTTP, Method: "GET", URL: "https://bank.test/s3cret-XX123456?pin=s3cret-pin",
		Address: netip.MustParseAddr("93.184.216.34"), Header: map[string][]string{"Cookie": {"s3cret-cookie"}},
	}))
	stream := pass.Stream(200, map[string][]string{"Set-Cookie": {"s3cret-session"}})
	fmt.Fprint(stream, "s3cret-")
	fmt.Fprint(stream, "pin")
	must(0, stream.Close(errors.New("GET /?pin=s3cret-pin: reset")))
	if sum := must(g.Artifact("agent", "s3cret-pin.txt", strings.NewReader("s3cret-account"))); sum == sha256.Sum256([]byte("s3cret-account")) {
		t.Error("the digest of the real file would confirm a guess")
	}
	must(0, g.Note("server", "message", `{"method":"notifications/message","params":{"pin":"s3cret-new"}}`))
	must(0, g.Refuse("agent", "no tool s3cret-account"))
	must(0, g.Observe("agent", call("login", `{"pin":"s3cret-other"}`), 200, []byte("s3cret-other")))

	b := run.Seal()
	wantCheck(t, b, "artifacts", verifier.Pass, "1 file")
	if folders := strings.Join(holders(root, "s3cret"), ""); strings.Contains(b.Text, "s3cret") || strings.ReplaceAll(folders, "hidden", "") != "" {
		t.Errorf("the values are in %s, and the bundle holds %s", folders, b.Text)
	}

	id := must(runner.Find(run.Recorder.Home, filepath.Base(runDir(run))))
	one := runner.ExportOptions{Disclose: []runner.Field{{Seq: action, Name: "hidden.1"}}}
	must(run.Recorder.ExportFile(t.Context(), id, run.Out, one))
	if text := run.Verify().Text; !strings.Contains(text, "s3cret-account") || strings.Count(text, "s3cret") != 1 {
		t.Errorf("with one field disclosed, the bundle holds %s", text)
	}

	must(0, os.Remove(run.Out))
	must(0, journal.ShredAll(runDir(run)))
	if _, err := run.Recorder.ExportFile(t.Context(), id, run.Out, one); err == nil || holders(root, "s3cret") != nil {
		t.Errorf("after shredding: %v, and the values are in %v", err, holders(root, "s3cret"))
	}
	must(run.Recorder.ExportFile(t.Context(), id, run.Out, runner.ExportOptions{}))
	wantCheck(t, run.Verify(), "disclosure", verifier.Pass, "rests on its word")
}

func TestRequestThatCannotBeHiddenLeavesNothing(t *testing.T) {
	run := runnertest.Start(t, hides, gate.Config{})
	var many []string
	for i := range 201 {
		many = append(many, fmt.Sprintf("XX%06d", i))
	}
	wantDenial(t, send(t.Context(), run, call("a", `{"memo":"`+strings.Join(many, " ")+`"}`), ""), "at most 200")
	if found := holders(filepath.Dir(run.Out), "XX000"); found != nil {
		t.Errorf("values that no hop names are in %v", found)
	}
	wantDenial(t, send(t.Context(), run, policy.Request{Route: policy.RouteMCP, Body: []byte(`{"pin":"s3cret",`)}, ""), "cannot be searched")
	if text := run.Seal().Text; strings.Contains(text, "s3cret") {
		t.Errorf("the bundle holds %s", text)
	}
}

func TestALongFileIsSearchedToItsEnd(t *testing.T) {
	run := runnertest.Start(t, hides, gate.Config{})
	file := io.MultiReader(bytes.NewReader(make([]byte, 8<<20+1)), strings.NewReader("XX123456"))
	must(run.Gate.Artifact("agent", "long", file))
	run.Seal()
	if found := holders(runDir(run), "XX123456"); len(found) != 1 || found[0] != "hidden" {
		t.Errorf("the value is in %v", found)
	}
}
