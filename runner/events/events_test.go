package events

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func lines(r io.Reader) (events []string, err error) {
	err = scan("f", r, func(event []byte) error {
		events = append(events, string(event))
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
		"{}\n\n{\n":  "f:3: not JSON",
		"{} {}\n":    "f:1: not JSON (more follows",
		"\"\xff\"\n": "f:1: not JSON",
		"1\n" + strings.Repeat("1", MaxEvent+1) + "\n": "f:2: an event has at most 8 MiB",
		"1\n" + strings.Repeat("1", MaxEvent+9):        "f:2: an event has at most 8 MiB",
	} {
		if _, err := lines(strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("want %q: %v", want, err)
		}
	}
}

func TestLineCutByAnErrorIsNoEvent(t *testing.T) {
	broken := errors.New("broken pipe")
	got, err := lines(io.MultiReader(strings.NewReader("100\n20"), iotest.ErrReader(broken)))
	if !errors.Is(err, broken) || !slices.Equal(got, []string{"100"}) {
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
	err := scan("f", source, func(event []byte) error {
		got = append(got, string(event))
		return nil
	})
	if !errors.Is(err, context.Canceled) || len(got) != 1 {
		t.Fatalf("%q: %v", got, err)
	}
}
