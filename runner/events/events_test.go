package events

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"example.com/hoplog/runner"
	"example.com/hoplog/runner/runnertest"
)

// lines returns the events of a stream, and each other line as its number and length.
func lines(r io.Reader) (events []string, err error) {
	err = scan(r, func(l line) error {
		if l.isJSON {
			events = append(events, string(l.data))
			return nil
		}
		size := int64(len(l.data))
		if l.rest != nil {
			more, _ := io.Copy(io.Discard, l.rest)
			size += more
		}
		events = append(events, fmt.Sprintf("line %d: %d bytes", l.number, size))
		return nil
	})
	return events, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{"{}\n1\n", "{}\r\n1", "\ufeff{}\n\n  \n1\n", "\xff\xfe{\x00}\x00\r\x00\n\x001\x00"} {
		if got, err := lines(strings.NewReader(text)); err != nil || !slices.Equal(got, []string{"{}", "1"}) {
			t.Errorf("%q reads as %q: %v", text, got, err)
		}
	}
}

func TestBadLineIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"{}\n\n{\n2\n": "{}, line 3: 1 bytes, 2",
		"{} {}\n":      "line 1: 5 bytes",
		"\"\xff\"\n":   "line 1: 3 bytes",
		"1\n" + strings.Repeat("1", MaxEvent+1) + "\n3":     "1, line 2: 8388609 bytes, 3",
		"1\n" + strings.Repeat("1", MaxEvent+1<<20) + "\n3": "1, line 2: 9437184 bytes, 3",
	} {
		if got, err := lines(strings.NewReader(text)); err != nil || strings.Join(got, ", ") != want {
			t.Errorf("got %.80q, %v, want %s", got, err, want)
		}
	}
}

func TestLineCutByAnErrorIsNoEvent(t *testing.T) {
	broken := errors.New("broken pipe")
	got, err := lines(io.MultiReader(strings.NewReader("100\n20"), iotest.ErrReader(broken)))
	if !errors.Is(err, broken) || !slices.Equal(got, []string{"100", "line 2: 2 bytes"}) {
		t.Fatalf("%q: %v", got, err)
	}
}

func TestSourceSaysWhenTheSenderPauses(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []string
	source := readAhead(ctx, r, func() error {
		if len(got) == 1 {
			cancel()
		}
		return nil
	})
	go io.WriteString(w, "{}\n")
	err := scan(source, func(l line) error {
		got = append(got, string(l.data))
		return nil
	})
	if !errors.Is(err, context.Canceled) || len(got) != 1 {
		t.Fatalf("%q: %v", got, err)
	}
}

func TestAnInterruptionSealsAStreamAndFailsAFile(t *testing.T) {
	t.Parallel()
	home := runnertest.NewHome(t, "")
	record := func(from io.Reader) (*runner.Outcome, Counts) {
		var counts Counts
		job := runner.Job{Subject: "test", Rules: Rules, Out: home.Out}
		os.Remove(home.Out)
		outcome, _ := home.Recorder.Record(t.Context(), job, func(ctx context.Context, run *runner.Run) (err error) {
			interrupted, interrupt := context.WithCancel(ctx)
			interrupt()
			counts, err = Copy(interrupted, run.Journal, from)
			return err
		})
		return outcome, counts
	}
	r, w, _ := os.Pipe()
	defer r.Close()
	defer w.Close()
	io.WriteString(w, `{"password":"made-up-1"}`+"\nnot JSON: made-up-1\n"+`{"last":true}`+"\n")
	outcome, counts := record(r)
	if want := (Counts{Events: 3, Text: 1, FirstText: 2, Hidden: 1}); outcome.State != "SEALED" || counts != want {
		t.Fatalf("%s, with %+v", outcome.State, counts)
	}
	if text := home.Verify().Text; strings.Contains(text, "made-up") || !strings.Contains(text, "not JSON: hidden:") {
		t.Errorf("the bundle holds %s", text)
	}

	file, err := os.Create(filepath.Join(t.TempDir(), "events.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if outcome, _ := record(slowFile{file, r}); outcome.State != "FAILED" {
		t.Errorf("a file that was not read to its end is %s", outcome.State)
	}
}

// A slowFile is a regular file whose reads wait.
type slowFile struct {
	fs.File
	pipe io.Reader
}

func (f slowFile) Read(p []byte) (int, error) { return f.pipe.Read(p) }
