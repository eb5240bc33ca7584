package harness

import (
	"crypto/sha256"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/runner/agent"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// twoEpochs returns a task whose samples a and b have these scores in their two epochs.
func twoEpochs(accuracy float64, scores ...float64) scoredTask {
	task := scoredTask{Task: harnessrules.Task{
		Tool: "inspect", Name: "sums", Metrics: []harnessrules.Metric{{Name: "accuracy", Value: accuracy}},
	}}
	for i, score := range scores {
		task.add(harnessrules.Sample{ID: "aabb"[i : i+1], Scores: map[string]float64{"match": score}})
	}
	return task
}

func TestScoresAreComparedByMetricAndBySample(t *testing.T) {
	was := twoEpochs(0.25, 1, 0, 0, 0)
	renamed := twoEpochs(0.25, 1, 0, 0, 0)
	renamed.Metrics[0].Name = "mean"
	for name, c := range map[string]struct {
		now  []scoredTask
		want []string
	}{
		"epochs in another order": {[]scoredTask{twoEpochs(0.25+1e-15, 0, 1, 0, 0)}, nil},
		"another figure":          {[]scoredTask{twoEpochs(0.26, 1, 0, 0, 0)}, []string{"0.26, which was 0.25"}},
		"no number":               {[]scoredTask{twoEpochs(math.NaN(), 1, 0, 0, 0)}, []string{"accuracy NaN"}},
		"other samples":           {[]scoredTask{twoEpochs(0.25, 0, 0, 1, 0)}, []string{`"a" has`, `"b" has`}},
		"a sample fewer":          {[]scoredTask{twoEpochs(0.25, 1, 0, 0)}, []string{`sample "b"`}},
		"another metric":          {[]scoredTask{renamed}, []string{"has no accuracy", "leaves out"}},
		"no task":                 {nil, []string{"the replay has no scores"}},
		"a task more":             {[]scoredTask{was, was}, []string{"the record has no scores"}},
	} {
		t.Run(name, func(t *testing.T) {
			result := &ReplayResult{Counts: Counts{Same: true}}
			compareTasks([]scoredTask{was}, c.now, result)
			wantDifferences(t, result, c.want...)
		})
	}
}

func TestFilesAreComparedByWhatEachRunLeft(t *testing.T) {
	added := func(path, mode, content string) []agent.Change {
		entry := agent.Entry{Mode: mode, SHA256: sha256.Sum256([]byte(content))}
		return []agent.Change{{Path: path, Change: agent.Added, Entry: entry}}
	}
	const then, plain = "done on 2025-06-01 as " + codeThen, "-rw-r--r--"
	today := strings.Replace(then, "2025-06-01", time.Now().Format(time.DateOnly), 1)
	otherCode := strings.Replace(then, codeThen, codeNow, 1)
	unread := added("out", plain, then)
	unread[0].Modified = 1
	for name, c := range map[string]struct {
		now           []agent.Change
		content, want string
	}{
		"another umask": {now: added("out", "-rw-------", then)},
		"today's date":  {now: added("out", plain, today), content: today},
		"a cache":       {now: append(added("out", plain, then), added("__pycache__/x.pyc", plain, "")...)},
		"other words":   {now: added("out", plain, "failed"), content: "failed", want: `"failed" where the`},
		"another code":  {now: added("out", plain, otherCode), content: otherCode, want: "where the record has"},
		"a program":     {now: added("out", "-rwxr-xr-x", then), want: "is -rwxr-xr-x"},
		"no file":       {want: "is left alone, and the run added it"},
		"a file more":   {now: append(added("out", plain, then), added("more", plain, "")...), want: "is added"},
		"a huge file":   {now: unread, want: "too large to compare"},
	} {
		t.Run(name, func(t *testing.T) {
			r, dir := emptyRecording(t), t.TempDir()
			list, _ := json.Marshal(map[string]any{"changes": added("out", plain, then)})
			r.files[agent.ChangesArtifact] = spooledText(string(list))
			r.files[agent.FilePrefix+"out"] = spooledText(then)
			os.WriteFile(filepath.Join(dir, "out"), []byte(c.content), 0o644)
			result := &ReplayResult{Counts: Counts{Same: true}}
			if err := playbackOf(t, r).compareResults(dir, &agent.Result{Changes: c.now}, result); err != nil {
				t.Fatal(err)
			}
			if c.want == "" {
				wantDifferences(t, result)
			} else {
				wantDifferences(t, result, c.want)
			}
		})
	}
}

func TestFilesThatWereHandedInAreCompared(t *testing.T) {
	r := emptyRecording(t)
	r.sent = []recordedFile{{"sent/a", sha256.Sum256([]byte("same"))}, {"sent/b", sha256.Sum256([]byte("then"))}}
	p := playbackOf(t, r)
	p.Artifact("sent/a", strings.NewReader("same"))
	p.Artifact("sent/b", strings.NewReader("now"))
	result := &ReplayResult{Counts: Counts{Same: true}}
	p.compareSent(result)
	wantDifferences(t, result, `"sent/b" was not handed in as it is recorded`,
		`"sent/b" was handed in, and is not`)
}

func TestARunWithNoListOfChangesIsNotTheSame(t *testing.T) {
	r := emptyRecording(t)
	r.environment.Writable = true
	if err := playbackOf(t, r).compareResults(t.TempDir(), &agent.Result{}, new(ReplayResult)); err == nil {
		t.Error("it was taken for a run that wrote nothing")
	}
}
