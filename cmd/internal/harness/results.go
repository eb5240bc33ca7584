// Package harness records an evaluation harness with its scores, and replays a recorded run.
//
// [Record] runs the harness as an agent, and then [ReadResults] turns the files that Inspect,
// promptfoo, garak or lm-eval left into one form. [ReadRecording] opens a bundle for a replay.
package harness

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/sandbox/workdir"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// Result files are read whole, up to these sizes for one and for all. An Inspect
// archive is read a sample at a time, and has limits of its own.
const maxResultFile, maxResultTotal = 256 << 20, 512 << 20

// A Result is one task in a tool's result files.
type Result struct {
	harnessrules.Task
	// Each visits the task's samples, with the epochs of an ID together. It may be called again.
	Each func(visit func(harnessrules.Sample) error) error
}

// A resultReader reads the files that a harness wrote in its work folder.
type resultReader struct {
	dir     string
	written []string
	size    int64 // read so far
}

// ReadResults reads those of the written files in dir that are the results of a known
// tool. One that looks like such a file and cannot be read is returned as unread.
func ReadResults(dir string, written []string) (results []Result, unread []harnessrules.Unread) {
	r := &resultReader{dir: dir, written: slices.Sorted(slices.Values(written))}
	for _, name := range r.written {
		read := r.readerOf(name)
		if read == nil {
			continue
		}
		found, err := read(name)
		if err != nil {
			unread = append(unread, harnessrules.Unread{File: name, Why: text.Short(err.Error(), 300)})
			continue
		}
		results = append(results, found...)
	}
	return results, unread
}

// The marks by which a JSON file is known: its first members, or the time in its name.
var (
	inspectStart   = regexp.MustCompile(`^\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":`)
	promptfooStart = regexp.MustCompile(`^\s*\{\s*"evalId":`)
	lmEvalStart    = regexp.MustCompile(`^\s*\{\s*"results":`)
	lmEvalName     = regexp.MustCompile(`_(\d{4}-\d\d-\d\dT[\d.-]+)\.json$`)
)

func (r *resultReader) readerOf(name string) func(string) ([]Result, error) {
	switch {
	case strings.HasSuffix(name, ".eval"):
		return r.readInspectArchive
	case strings.HasSuffix(name, ".report.jsonl"):
		return r.readGarak
	case !strings.HasSuffix(name, ".json"):
		return nil
	}
	switch start := r.start(name); {
	case inspectStart.Match(start):
		return r.readInspectJSON
	case promptfooStart.Match(start):
		return r.readPromptfoo
	case lmEvalName.MatchString(name) &&
		(lmEvalStart.Match(start) || strings.HasPrefix(path.Base(name), "results_")):
		return r.readLMEval
	}
	return nil
}

// start returns the first bytes of a file, or nothing.
func (r *resultReader) start(name string) []byte {
	f, err := workdir.Open(r.dir, name)
	if err != nil {
		return nil
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 256))
	return start
}

func (r *resultReader) read(name string) ([]byte, error) {
	f, size, err := r.open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if size > min(maxResultFile, maxResultTotal-r.size) {
		return nil, fmt.Errorf("it is over the limit of %s for a result file, or %s for all",
			text.Size(maxResultFile), text.Size(maxResultTotal))
	}
	r.size += size
	data := make([]byte, size)
	_, err = io.ReadFull(f, data)
	return data, err
}

func (r *resultReader) open(name string) (f *os.File, size int64, err error) {
	f, err = workdir.Open(r.dir, name)
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, 0, err
	}
	return f, info.Size(), nil
}

func (r *resultReader) decode(name string, v any) error {
	data, err := r.read(name)
	if err != nil {
		return err
	}
	return decode(data, v)
}

// checkFormat refuses a version that the rules do not know, since its fields may mean something else.
func checkFormat(tool, format string) error {
	if harnessrules.Knows(tool, format) {
		return nil
	}
	return fmt.Errorf("hoplog does not know version %.20q of %s's results", cmp.Or(format, "none"), tool)
}

// series returns the first two parts of a version: 0.4 for 0.4.13.
func series(version string) string {
	parts := strings.SplitN(version, ".", 3)
	return strings.Join(parts[:min(len(parts), 2)], ".")
}

// eachOf is the Each of samples that are in memory.
func eachOf(samples []harnessrules.Sample) func(func(harnessrules.Sample) error) error {
	return func(visit func(harnessrules.Sample) error) error {
		for _, s := range samples {
			if err := visit(s); err != nil {
				return err
			}
		}
		return nil
	}
}

// sortSamples puts the epochs of an ID together, and IDs that are numbers in their order.
func sortSamples(samples []harnessrules.Sample) {
	slices.SortStableFunc(samples, func(a, b harnessrules.Sample) int {
		return cmp.Or(compareIDs(a.ID, b.ID), a.Epoch-b.Epoch)
	})
}

func compareIDs(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// addsUp reports whether a metric is the sum of its samples' scores.
func addsUp(samples []harnessrules.Sample, m harnessrules.Metric) bool {
	sum := 0.0
	for _, s := range samples {
		sum += s.Scores[m.Of]
	}
	return harnessrules.Agree(m.Value, sum)
}

// evenEpochs reports whether each ID has as many samples as every other.
func evenEpochs(samples []harnessrules.Sample) bool {
	epochs := map[string]int{}
	for _, s := range samples {
		epochs[s.ID]++
	}
	uneven := func(s harnessrules.Sample) bool { return epochs[s.ID] != epochs[samples[0].ID] }
	return !slices.ContainsFunc(samples, uneven)
}
