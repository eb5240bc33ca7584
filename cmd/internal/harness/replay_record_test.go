package harness

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier"
)

func TestALargeInputIsCheckedAgainAsItIsCopied(t *testing.T) {
	run := runnertest.Start(t, "", gate.Config{})
	content := bytes.Repeat([]byte("a line\n"), record.MinBlob)
	if _, err := run.Gate.Artifact("agent", "inputs/large", bytes.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	run.Seal()
	r, err := ReadRecording(run.Out, verifier.Options{Trust: run.Recorder.Trust})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if got, err := r.files["inputs/large"].read(int64(len(content))); !bytes.Equal(got, content) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}

	members, err := zip.OpenReader(run.Out)
	if err != nil {
		t.Fatal(err)
	}
	defer members.Close()
	replaced := filepath.Join(t.TempDir(), "bundle")
	os.CopyFS(replaced, members)
	blobs, _ := filepath.Glob(filepath.Join(replaced, "blobs", "*"))
	for _, blob := range blobs {
		os.WriteFile(blob, bytes.ToUpper(content), 0o644)
	}
	if err := r.spool.copyBlobs(replaced); !strings.Contains(fmt.Sprint(err), "changed while") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAnAgentsOrAHarnessRunIsRead(t *testing.T) {
	home := runnertest.NewHome(t, "")
	job := runner.Job{Subject: "events", Rules: "events/3", Out: home.Out}
	if _, err := home.Recorder.Record(t.Context(), job, func(context.Context, *runner.Run) error { return nil }); err != nil {
		t.Fatal(err)
	}
	_, err := ReadRecording(home.Out, verifier.Options{Trust: home.Recorder.Trust})
	if !strings.Contains(fmt.Sprint(err), "hoplog verify recomputes its result") {
		t.Errorf("got %v", err)
	}
}
