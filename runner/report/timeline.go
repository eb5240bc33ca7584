package report

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"os"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules"
)

// ReadTimeline is [Read] that also keeps each hop, to be shown after the verdict.
// The steps wait in a temporary file, so a million of them need no memory.
// Each has up to keep bytes of each content.
func ReadTimeline(path string, options Options, keep int) (*Report, *Timeline, error) {
	file, err := os.CreateTemp("", "hoplog-timeline-")
	if err != nil {
		return nil, nil, err
	}
	// Where an open file can be removed, this leaves nothing behind even after a kill.
	os.Remove(file.Name())
	spool := bufio.NewWriter(file)
	encoder := gob.NewEncoder(spool)
	var describer rules.Describer
	options.Hop = func(hop *record.Hop) {
		// Flush reports a failure to write.
		encoder.Encode(NewStep(hop, describer.Describe(hop), keep))
	}
	r, err := Read(path, options)
	timeline := &Timeline{r, file}
	if err := errors.Join(err, spool.Flush()); err != nil {
		timeline.Close()
		return nil, nil, err
	}
	return r, timeline, nil
}

// A Timeline holds every step of a bundle. Close it after use.
type Timeline struct {
	report *Report
	file   *os.File
}

// Each visits the steps in order.
func (t *Timeline) Each(visit func(Step)) error {
	if _, err := t.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	decoder := gob.NewDecoder(bufio.NewReader(t.file))
	labeller := t.report.Labeller()
	for range t.report.Hops {
		var step Step
		if err := decoder.Decode(&step); err != nil {
			return err
		}
		labeller.Label(&step)
		visit(step)
	}
	return nil
}

// Close removes the temporary file.
func (t *Timeline) Close() {
	t.file.Close()
	os.Remove(t.file.Name())
}
