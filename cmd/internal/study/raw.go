package study

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/natefinch/atomic"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	studyrules "example.com/hoplog/verifier/rules/study"
)

const (
	rawVersion = 1
	maxRaw     = 256 << 20
)

// Raw is a study's data apart from its evidence, for other tools to read. As a
// file it is JSON Lines: the fields below, then an observation on each line.
type Raw struct {
	Version      int               `json:"version"`
	Run          record.RunID      `json:"run"`
	Design       studyrules.Design `json:"design"`
	Observations []jsontext.Value  `json:"-"`
}

// WriteFile writes the data to a file, which appears whole or not at all.
func (r Raw) WriteFile(path string) error {
	r.Version = rawVersion
	data, err := json.Marshal(r, json.Deterministic(true))
	if err != nil {
		return err
	}
	for _, observation := range r.Observations {
		data = append(append(data, '\n'), observation...)
	}
	return atomic.WriteFile(path, bytes.NewReader(append(text.JSON(data), '\n')))
}

// Recompute returns the figures of a file that [Raw.WriteFile] wrote.
func Recompute(path string) (studyrules.Figures, error) {
	content, err := text.Read(path, maxRaw)
	if err != nil {
		return nil, err
	}
	var tally *studyrules.Tally
	number := 0
	for line := range bytes.Lines(content) {
		number++
		switch {
		case len(bytes.TrimSpace(line)) == 0:
		case tally == nil:
			tally, err = readHeader(line)
		default:
			err = tally.Add(line)
		}
		if err != nil {
			return nil, text.Errorf(path, number, "%w", err)
		}
	}
	if tally == nil {
		return nil, fmt.Errorf("%s: %w", path, errNotRaw)
	}
	found, err := tally.Figures()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return found, nil
}

var errNotRaw = errors.New("this is not a study's raw data; give a file that --raw wrote")

func readHeader(line []byte) (*studyrules.Tally, error) {
	var raw Raw
	switch err := json.Unmarshal(line, &raw); {
	case raw.Version > rawVersion:
		return nil, fmt.Errorf("raw data of version %d is %w", raw.Version, record.ErrNewerFormat)
	case err != nil || raw.Version != rawVersion:
		return nil, errNotRaw
	}
	return studyrules.NewTally(raw.Design)
}
