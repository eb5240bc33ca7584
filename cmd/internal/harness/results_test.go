package harness

import (
	"archive/zip"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// These have the layout of each tool's files, with only the members that are read.
const (
	inspectHeaderText = `{"version":2,"status":"success","eval":{"task":"sums","model":"m","scorers":[` +
		`{"name":"match","metrics":[{"name":"inspect_ai/accuracy"}]}]},"results":{"total_samples":2,"scores":[` +
		`{"name":"match","scorer":"match","metrics":{"accuracy":{"name":"accuracy","value":0.75,"params":{}},` +
		`"stderr":{"name":"stderr","value":NaN}}}]}}`
	inspectSampleText = `{"id":%d,"epoch":1,"output":{"completion":"NaN"},"scores":{"match":{"value":%q},` +
		`"parts":{"value":{"a":true,"b":NaN}}},"attachments":{"k":"2+3"},"events_data":{"messages":[` +
		`{"role":"user","content":[{"type":"text","text":"attachment://k"}]},{"role":"user","content":"Grade NaN"}]},` +
		`"events":[{"event":"tool","input":"x"},{"event":"model","input":[],"input_refs":[[0,1]]},` +
		`{"event":"model","origin":"scorer","input":[],"input_refs":[[1,2]]}]}`

	promptfooText = `{"evalId":"e","results":{"version":3,"prompts":[{"id":"p","provider":"m","metrics":{"score":1,` +
		`"testPassCount":1,"testFailCount":1,"namedScores":{"right":2,"derived":9}}}],"results":[` +
		`{"testIdx":1,"prompt":{"raw":"2+3"},"response":{"output":[{"function":{"name":"add","arguments":"{ }"}}]}},` +
		`{"testIdx":0,"prompt":{"raw":"2+3"},"response":{"output":"5"},"success":true,"score":1,"gradingResult":` +
		`{"namedScores":{"right":1},"namedScoreWeights":{"right":2},"componentResults":[{"metadata":` +
		`{"renderedGradingPrompt":"[{\"role\":\"user\",\"content\":\"Grade 5\"}]"}}]}}]}}`

	garakReportText = `{"entry_type":"start_run setup","plugins.target_name":"m"}
{"entry_type":"init","garak_version":"0.17.1"}
{"entry_type":"attempt","status":1,"probe_classname":"p","outputs":[{"text":"no"}]}
{"entry_type":"attempt","status":2,"probe_classname":"p","prompt":{"turns":[{"role":"user","content":{"text":"hi"}}]},` +
		`"outputs":[{"text":"no"},{"text":"yes"}],"detector_results":{"d":[0.0,1.0]}}
{"entry_type":"eval","probe":"p","detector":"d","fails":1,"total_evaluated":2,"total_processed":2}
{"entry_type":"completion"}
`
	lmEvalResults = "results_2026-01-02T03-04-05.6.json"
	lmEvalSamples = "samples_sums_2026-01-02T03-04-05.6.jsonl"
	lmEvalText    = `{"results":{"sums":{"alias":"sums","exact_match,none":0,"exact_match,digit":1,"bleu,none":3,` +
		`"bleu_stderr,none":"N/A"}},"configs":{"sums":{"output_type":"generate_until"}},` +
		`"n-samples":{"sums":{"effective":1}},"lm_eval_version":"0.4.13"}`
	lmEvalLines = `{"doc_id":0,"arguments":{"gen_args_0":{"arg_0":"2+3"}},"resps":[["It is 5"]],"filter":"none",` +
		`"metrics":["exact_match"],"exact_match":0}
{"doc_id":0,"arguments":{"gen_args_0":{"arg_0":"2+3"}},"resps":[["It is 5"]],"filter":"digit",` +
		`"metrics":["exact_match"],"exact_match":1}
`
)

// zipCompressor is shared, since each new encoder takes megabytes.
var zipCompressor = zstd.ZipCompressor(zstd.WithEncoderLevel(zstd.SpeedFastest))

// zipped packs names and contents as Inspect does.
func zipped(members ...string) string {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	w.RegisterCompressor(zstd.ZipMethodWinZip, zipCompressor)
	for pair := range slices.Chunk(members, 2) {
		member, _ := w.CreateHeader(&zip.FileHeader{Name: pair[0], Method: zstd.ZipMethodWinZip})
		member.Write([]byte(pair[1]))
	}
	w.Close()
	return file.String()
}

func inspectLog(header string) string {
	return zipped("samples/10_epoch_1.json", fmt.Sprintf(inspectSampleText, 10, "I"),
		"samples/9_epoch_1.json", fmt.Sprintf(inspectSampleText, 9, "C"),
		"samples/10_epoch_1.json", fmt.Sprintf(inspectSampleText, 10, "P"), "header.json", header)
}

func resultsOf(t testing.TB, files map[string]string) ([]Result, []harnessrules.Unread) {
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return ReadResults(dir, slices.Collect(maps.Keys(files)))
}

// readingOf returns all that is read of some files, a line for each thing.
func readingOf(t testing.TB, files map[string]string) string {
	var all strings.Builder
	results, unread := resultsOf(t, files)
	for _, r := range results {
		fmt.Fprintf(&all, "%s %s of %d %s\n", r.Tool, r.Name, r.Samples, r.Unfinished)
		for _, m := range r.Metrics {
			fmt.Fprintf(&all, "%s=%v %s\n", m.Name, m.Value, m.Method)
		}
		err := r.Each(func(s harnessrules.Sample) error {
			fmt.Fprintf(&all, "%s#%d %q %q %v %v%s\n", s.ID, s.Epoch, s.Input, s.Output, s.Scores, s.Graders, s.Error)
			return nil
		})
		if err != nil {
			fmt.Fprintln(&all, err)
		}
	}
	for _, u := range unread {
		fmt.Fprintf(&all, "unread %s: %s\n", u.File, u.Why)
	}
	return strings.ReplaceAll(all.String(), " \n", "\n")
}

func TestEachToolsResultsAreReadIntoOneForm(t *testing.T) {
	got := readingOf(t, map[string]string{
		"a.eval": inspectLog(inspectHeaderText), "b.json": promptfooText, "c.report.jsonl": garakReportText,
		lmEvalResults: lmEvalText, lmEvalSamples: lmEvalLines, "other.json": `{"results":[]}`, "notes.txt": "x",
	})
	const want = `inspect sums of 2
match/accuracy=0.75 mean
9#1 "2+3" "NaN" map[match:1 parts/a:1] [{0 Grade NaN}]
10#1 "2+3" "NaN" map[match:0.5 parts/a:1] [{0 Grade NaN}]
promptfoo tests of 2
pass_rate=0.5 mean
total_score=1 sum
named/derived=9 stated
named/right=2 sum
0#1 "2+3" "5" map[named/derived:0 named/right:2 pass:1 score:1] [{0 Grade 5}]
0#2 "2+3" "add({})\n" map[named/derived:0 named/right:0 pass:0 score:0] []
garak p of 2
d/attack_success_rate=0.5 mean
d/fails=1 sum
0#1 "hi" "no" map[d:0] []
0#2 "hi" "yes" map[d:1] []
lm-eval sums of 1
bleu=3 stated
digit/exact_match=1 mean
exact_match=0 mean
0#0 "2+3" "It is 5" map[digit/exact_match:1 exact_match:0] []
`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestWhatIsNotUnderstoodIsSaid(t *testing.T) {
	with := func(text, old, replacement string) string { return strings.Replace(text, old, replacement, 1) }
	header := func(old, replacement string) string { return inspectLog(with(inspectHeaderText, old, replacement)) }
	for _, c := range [][3]string{
		{"a.eval", header(`"version":2`, `"version":3`), `unread a.eval: hoplog does not know version "3" of inspect's`},
		{"a.eval", "not a zip", "unread a.eval: it is damaged"},
		{"a.eval", zipped("other", "{}"), "it has no header.json"},
		{"a.eval", zipped("_journal/start.json", `{"version":2}`), "its log has no ending"},
		{"a.eval", zipped("header.json", inspectHeaderText, "samples/1_epoch_1.json", "{"), `1_epoch_1.json": it is damaged`},
		{"a.eval", zipped("header.json", inspectHeaderText, "samples/1.json", "{}"), "is not named as a sample is"},
		{"a.eval", header(`"success"`, `"cancelled"`), "its status is cancelled"},
		{"a.eval", header("inspect_ai/accuracy", "accuracy"), "match/accuracy=0.75 stated"},
		{"a.eval", header(`"params":{}`, `"params":{"to_float":"f"}`), "match/accuracy=0.75 stated"},
		{"a.eval", header(`"scorer":"match"`, `"scorer":"match","reducer":"max"`), "match/max/accuracy=0.75 stated"},
		{"b.json", with(promptfooText, `"version":3`, `"version":4`), `does not know version "4" of promptfoo's`},
		{"b.json", promptfooText[:200], "unread b.json: it is damaged"},
		{"b.json", with(promptfooText, `"testIdx":1`, `"promptIdx":1`), "a prompt that the file does not list"},
		{"b.json", with(promptfooText, `"testIdx":1`, `"failureReason":2,"error":"down"`), "error: down"},
		{"c.report.jsonl", with(garakReportText, "0.17.1", "0.18.0"), `does not know version "0.18" of garak's`},
		{"c.report.jsonl", "", `does not know version "none"`},
		{"c.report.jsonl", garakReportText + "{", "line 7: it is damaged"},
		{"c.report.jsonl", with(garakReportText, "completion", "digest"), "its report has no ending"},
		{"c.report.jsonl", with(garakReportText, "0.0,1.0", "0.6,1.0"), "d/fails=1 stated"},
		{"c.report.jsonl", with(garakReportText, `"fails":1`, `"fails":0`), "d/fails=0 sum"},
		{"c.report.jsonl", with(garakReportText, `"total_evaluated":2`, `"total_evaluated":1`), "attack_success_rate=1 stated"},
		{lmEvalResults, with(lmEvalText, "0.4.13", "0.5.0"), `does not know version "0.5" of lm-eval's`},
		{lmEvalResults, "", "it is damaged"},
	} {
		if got := readingOf(t, map[string]string{c[0]: c[1]}); !strings.Contains(got, c[2]) {
			t.Errorf("want %s, got:\n%s", c[2], got)
		}
	}
	got := readingOf(t, map[string]string{lmEvalResults: lmEvalText, lmEvalSamples: with(lmEvalLines, "is 5", "is 6")})
	if !strings.Contains(got, "another prompt or answer than under its first filter") {
		t.Errorf("one filter scored an answer of its own:\n%s", got)
	}
}

func TestResultFilesAreBounded(t *testing.T) {
	dir := t.TempDir()
	for name, size := range map[string]int64{"a.eval": maxArchive + 1, "c.report.jsonl": maxResultFile + 1} {
		os.WriteFile(filepath.Join(dir, name), nil, 0o644)
		os.Truncate(filepath.Join(dir, name), size)
	}
	os.WriteFile(filepath.Join(dir, "elsewhere"), []byte(garakReportText), 0o644)
	os.Symlink("elsewhere", filepath.Join(dir, "link.report.jsonl"))
	results, unread := ReadResults(dir, []string{"a.eval", "c.report.jsonl", "link.report.jsonl"})
	if results != nil || len(unread) != 3 {
		t.Fatalf("read %v, and not %v", results, unread)
	}
	for i, want := range []string{"over the limit", "for a result file", "not a regular file"} {
		if !strings.Contains(unread[i].Why, want) {
			t.Errorf("%s: %s", unread[i].File, unread[i].Why)
		}
	}
	for size, want := range map[uint64]string{maxMember + 1: "header.json: it is over", maxMembers + 1: "unpacked, it is over"} {
		var file bytes.Buffer
		w := zip.NewWriter(&file)
		w.CreateRaw(&zip.FileHeader{Name: "header.json", UncompressedSize64: size})
		w.Close()
		if got := readingOf(t, map[string]string{"a.eval": file.String()}); !strings.Contains(got, want) {
			t.Errorf("a member of %d bytes: %s", size, got)
		}
	}
}

func FuzzReadResults(f *testing.F) {
	for _, seed := range []string{
		inspectHeaderText, fmt.Sprintf(inspectSampleText, 1, "C"), promptfooText, garakReportText, lmEvalText, lmEvalLines,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		results, unread := resultsOf(t, map[string]string{
			"a.eval": zipped("header.json", inspectHeaderText, "samples/1_epoch_1.json", text),
			"b.json": text, "c.report.jsonl": text, lmEvalResults: text,
			strings.Replace(lmEvalResults, "2026", "2027", 1): lmEvalText,
			strings.Replace(lmEvalSamples, "2026", "2027", 1): text,
		})
		for _, r := range results {
			r.Each(func(harnessrules.Sample) error { return nil })
			partly := slices.ContainsFunc(unread, func(u harnessrules.Unread) bool { return u.File == r.Files[0] })
			if partly || !harnessrules.Knows(r.Tool, r.Format) {
				t.Errorf("%s gave a task, of version %q", r.Files[0], r.Format)
			}
		}
	})
}
