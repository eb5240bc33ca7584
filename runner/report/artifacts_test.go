package report_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier/rules"
)

func TestArtifactsAreSavedUnderHarmlessNames(t *testing.T) {
	run := runnertest.Start(t, "", gate.Config{})
	contents := []string{"small", strings.Repeat("a blob ", record.MinBlob)}
	for _, content := range contents {
		if _, err := run.Gate.Artifact("agent", "../../\x1b[2J.profile", strings.NewReader(content)); err != nil {
			t.Fatal(err)
		}
	}
	run.Seal()
	var artifacts []report.Artifact
	var shown strings.Builder
	var describer rules.Describer
	r, err := report.Read(run.Out, report.Options{Trust: run.Recorder.Trust, Hop: func(hop *record.Hop) {
		step := report.NewStep(hop, describer.Describe(hop), 0)
		new(report.Report).Labeller().Label(&step)
		shown.WriteString(step.Line())
		if artifact, ok := report.ArtifactIn(hop); ok {
			artifacts = append(artifacts, artifact)
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	if r.Print(&shown); strings.Contains(shown.String(), "\x1b") || !strings.Contains(shown.String(), ".profile, 5 bytes") {
		t.Errorf("the names are shown as %q", shown.String())
	}

	dir := t.TempDir()
	if err := report.SaveArtifacts(run.Out, artifacts, dir); err != nil {
		t.Fatal(err)
	}
	for i, name := range []string{"4-..-..-2J.profile", "5-..-..-2J.profile"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != contents[i] {
			t.Errorf("%s has %d bytes: %v", name, len(got), err)
		}
	}
	if report.SaveArtifacts(run.Out, artifacts, dir) == nil {
		t.Error("a file was replaced")
	}

	// As if the bundle had been swapped since it was verified.
	artifacts[0].SHA256[0]++
	dir = t.TempDir()
	err = report.SaveArtifacts(run.Out, artifacts, dir)
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("with another digest: %v, and %d files", err, len(left))
	}
}
