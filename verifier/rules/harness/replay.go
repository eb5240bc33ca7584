package harnessrules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

// ResultPrefix and a file's path name the artifact that holds a file as the harness left it.
const ResultPrefix = "workdir/"

// A Summary is what a replay found of a harness's run.
type Summary struct {
	Tasks  []Task
	Scores []Score
	Marks  []Mark
	Unread []Unread
	// Inputs is the digest of the frozen inputs. It is zero if their list cannot be read.
	Inputs record.Hash
	// Tools names the harness's own code: its image, or its packages.
	Tools string
	// NoResults says that the harness left no result file of a known tool.
	NoResults bool
	// Unaccounted counts the model's answers that belong to no sample.
	Unaccounted int
}

// A Replay replays an agent's run, and then checks the scores that its harness reported.
type Replay struct {
	// Gate replays the actions of the harness.
	Gate    *agentrules.Replay
	Summary Summary

	l       *replay.Ledger
	test    *frozenTest
	ties    ties
	results map[string]bool // the files that the harness left
	// marksLost is set if the freeze has marks that cannot be read.
	marksLost bool

	scoring, closed bool   // whether the first hop of the scores has come, and the last
	task            *Task  // whose samples are coming; nil if it cannot be read
	tally           *tally // nil once a sample of that task cannot be read
	samples         int
	// doubted is set once anything is wrong with the samples, and no pass mark can be met.
	doubted bool
}

// NewReplay starts from the freeze hop.
func NewReplay(l *replay.Ledger, freeze *record.Hop) *Replay {
	r := &Replay{
		l: l, Gate: agentrules.NewReplay(l, freeze), test: newFrozenTest(l, freeze), results: map[string]bool{},
		ties: ties{reader: CallReader{OpenBlob: l.OpenBlob}, calls: map[uint64]*claimedCall{}},
	}
	r.Summary.Tools = r.test.tools
	if r.test.inputs != nil {
		r.Summary.Inputs = r.test.inputs.Digest()
	}
	if _, _, marked := freeze.Find(ContentMarks); marked {
		r.marksLost = !l.Decode(replay.Scores, freeze, ContentMarks, &r.Summary.Marks)
	}
	for _, m := range r.Summary.Marks {
		if m.Metric == "" || m.Bound != AtLeast && m.Bound != AtMost {
			l.Fail(replay.Scores, "a frozen pass mark has no metric, or no known bound")
		}
	}
	return r
}

// Step implements [replay.Replay].
func (r *Replay) Step(hop *record.Hop) {
	b := &hop.Body
	if !slices.Contains([]string{KindTask, KindSamples, KindClosing}, b.Kind) {
		r.Gate.Step(hop)
		r.observe(hop)
		return
	}
	r.Gate.Secrets.Count(r.l, hop)
	r.test.begun = true
	switch {
	case r.closed || b.Kind == KindSamples && !r.scoring || b.Decision != "" || b.Ref != 0:
		r.l.Fail(replay.Scores, "hop %d (%s) is out of place, or has a decision or a ref", hop.Leaf.Seq, b.Kind)
	case b.Kind == KindSamples:
		r.addSamples(hop)
	case b.Kind == KindTask:
		r.endTask()
		r.beginTask(hop)
	default:
		r.endTask()
		r.close(hop)
	}
	r.scoring = true
}

// observe takes a hop of the agent's run.
func (r *Replay) observe(hop *record.Hop) {
	switch kind := hop.Body.Kind; {
	case kind == record.KindStart || kind == record.KindTerminal:
	case r.scoring:
		r.l.Fail(replay.Scores, "hop %d (%s) comes after the scores began", hop.Leaf.Seq, kind)
	case kind == agentrules.KindArtifact:
		r.artifact(hop)
	default:
		r.test.begun = true
		r.l.Holds(replay.Scores, r.ties.step(hop))
	}
}

func (r *Replay) artifact(hop *record.Hop) {
	var artifact agentrules.Artifact
	err := hop.Decode(agentrules.ContentArtifact, &artifact)
	r.l.Holds(replay.Commitments, err)
	r.l.Holds(replay.Scores, err)
	if path, ok := strings.CutPrefix(artifact.Name, InputPrefix); ok {
		r.test.file(hop, path)
	} else if path, ok := strings.CutPrefix(artifact.Name, ResultPrefix); ok {
		r.results[path] = true
	}
}

// doubt notes something that keeps the samples from standing for the whole run.
func (r *Replay) doubt(format string, args ...any) {
	r.doubted = true
	r.l.Weak(replay.Scores, format, args...)
}

// Knows reports whether these rules know a version of a tool's result files.
func Knows(tool, format string) bool { return slices.Contains(formats[tool], format) }

func (r *Replay) beginTask(hop *record.Hop) {
	task := new(Task)
	if !r.l.Decode(replay.Scores, hop, KindTask, task) {
		return
	}
	if len(r.Summary.Tasks) == MaxTasks || len(r.Summary.Scores)+len(task.Metrics) > MaxMetrics {
		r.l.Fail(replay.Scores, "the run has more than %d tasks, or %d metrics", MaxTasks, MaxMetrics)
		return
	}
	r.task = task
	r.tally = newTally(task)
	r.Summary.Tasks = append(r.Summary.Tasks, *task)
	r.Summary.Scores = append(r.Summary.Scores, task.Scores()...)
	if !Knows(task.Tool, task.Format) {
		r.doubt("version %.20q of the results of %.40q is not one that these rules know", task.Format, task.Tool)
	}
	if task.Unfinished != "" {
		r.doubt("the task %.60q did not finish: %.200s", task.Name, task.Unfinished)
	}
	absent := func(file string) bool { return !r.results[file] }
	if len(task.Files) == 0 || slices.ContainsFunc(task.Files, absent) {
		r.doubt("the bundle does not hold the result files of %.60q", task.Name)
	}
}

func (r *Replay) addSamples(hop *record.Hop) {
	var samples []Sample
	if !r.l.Decode(replay.Scores, hop, KindSamples, &samples) {
		r.tally = nil
		return
	}
	r.samples += len(samples)
	if len(samples) == 0 || r.samples > MaxSamples {
		r.l.Fail(replay.Scores, "hop %d has no samples, or brings them past %d", hop.Leaf.Seq, MaxSamples)
		r.tally = nil
		return
	}
	for _, s := range samples {
		if r.tally != nil && !r.l.Holds(replay.Scores, r.tally.add(s)) {
			r.tally = nil
		}
		if s.Error != "" {
			r.doubt("the sample %s did not finish: %.100s", s.Name(), s.Error)
		}
		err := r.ties.tie(s)
		if _, isDoubt := errors.AsType[doubt](err); isDoubt {
			r.doubt("the sample %s %v", s.Name(), err)
		} else if err != nil && err != errUnknown {
			r.l.Fail(replay.Scores, "the sample %s %v", s.Name(), err)
		}
	}
}

// endTask holds the last task's metrics to its samples.
func (r *Replay) endTask() {
	task, tally := r.task, r.tally
	r.task, r.tally = nil, nil
	switch {
	case tally == nil || task.Unfinished != "":
	case tally.samples == 0:
		r.doubt("the task %.60q logs no samples, so nothing ties its scores to the replies", task.Name)
	case tally.samples != task.Samples:
		r.l.Fail(replay.Scores, "the task %.60q reports %s, and lists %d",
			task.Name, text.Count(task.Samples, "sample"), tally.samples)
	default:
		scores := r.Summary.Scores[len(r.Summary.Scores)-len(task.Metrics):]
		for i, m := range task.Metrics {
			scores[i].Recomputed = r.checkMetric(m, scores[i], tally)
		}
		if !slices.ContainsFunc(scores, func(s Score) bool { return s.Recomputed }) {
			r.l.Weak(replay.Scores, "the task %.60q has no metric that can be recomputed", task.Name)
		}
	}
}

func (r *Replay) checkMetric(m Metric, score Score, tally *tally) (recomputed bool) {
	switch m.Method {
	case Mean, Sum:
	case Stated:
		if !score.IsSpread() {
			r.l.Weak(replay.Scores, "%s is not a mean or a count, and so is only the tool's word", score.Name())
		}
		return false
	default:
		r.l.Fail(replay.Scores, "%s has no known method", score.Name())
		return false
	}
	value, unscored := tally.recompute(m)
	if !Agree(m.Value, value) {
		r.l.Fail(replay.Scores, "%s is reported as %.8g, and its samples give %.8g", score.Name(), m.Value, value)
		return false
	}
	if unscored > 0 {
		r.doubt("%s leaves out %s with no score", score.Name(), text.Count(unscored, "sample"))
	}
	return true
}

func (r *Replay) close(hop *record.Hop) {
	r.closed = true
	var closing Closing
	if !r.l.Decode(replay.Scores, hop, KindClosing, &closing) {
		return
	}
	r.Summary.Unread = closing.Unread
	for _, unread := range closing.Unread {
		r.doubt("%.120q was not read: %.200s", unread.File, unread.Why)
	}
	count, first := r.ties.unaccounted()
	switch {
	case r.l.LacksInput(replay.Scores):
	case len(r.Summary.Tasks) == 0 && len(closing.Unread) == 0:
		r.Summary.NoResults = true
		r.doubt("the harness left no result file of a known tool, so the run has no scores")
	case len(r.Summary.Tasks) > 0 && count > 0:
		r.Summary.Unaccounted = count
		r.doubt("no sample accounts for %d of the model's %s, first the reply to hop %d",
			count, text.Count(r.ties.answers, "answer"), first)
	}
}

// Finish implements [replay.Replay].
func (r *Replay) Finish(ending record.State) {
	l := r.l
	r.test.finish(ending)
	r.Gate.Finish(ending)
	switch {
	case ending == record.Failed:
		r.doubt("the run FAILED, so no scores stand")
	case !r.closed:
		l.Missing(replay.Scores, "the run was sealed without its scores")
	default:
		l.Pass(replay.Scores, "%s, each tied to a recorded reply, give the reported metrics; "+
			"the other calls are %s and %d by graders",
			text.Count(r.samples, "sample"), text.Count(r.ties.turns, "earlier turn"), r.ties.graders)
	}
	r.claim()
}

// claim puts the scores in place of the agent's counts.
func (r *Replay) claim() {
	c, s := &r.l.Claim, &r.Summary
	status, _ := r.l.Result(replay.Scores)
	whole := !r.l.LacksInput(replay.Scores) && status != replay.Missing && status != replay.Fail
	c.Tested = "an evaluation harness"
	c.Result = ""
	c.Figures = nil
	if len(s.Tasks) > 0 {
		c.Tested = fmt.Sprintf("%s of %.40s", text.Count(len(s.Tasks), "task"), s.Tasks[0].Tool)
	}
	if whole && len(s.Scores) > 0 {
		c.Result = headline(s.Scores)
		c.Figures = map[string]any{"scores": s.Scores, "unaccounted": s.Unaccounted}
	}
	if c.Result == "" {
		c.Caveats = append(c.Caveats, "It shows no score.")
	} else if status != replay.Pass {
		c.Caveats = append(c.Caveats, "The scores could not all be confirmed.")
	}
	if r.marksLost {
		c.MissedMark = "It has a frozen pass mark that cannot be read."
	}
	for _, m := range s.Marks {
		why := m.missedBy(s.Scores)
		if why == "" && (r.doubted || !whole) {
			why = "its samples could not all be confirmed"
		}
		if why != "" {
			c.MissedMark = fmt.Sprintf("It misses the frozen pass mark of %s: %s.", m, why)
			return
		}
		c.Notes = append(c.Notes, fmt.Sprintf("It meets the frozen pass mark of %s.", m))
	}
}

// headline gives the first scores in a clause.
func headline(scores []Score) string {
	const shown = 3
	results := slices.DeleteFunc(slices.Clone(scores), Score.IsSpread)
	var clauses []string
	for _, s := range results[:min(len(results), shown)] {
		clauses = append(clauses,
			fmt.Sprintf("%s is %s over %s", s.Name(), Number(s.Value), text.Count(s.Samples, "sample")))
	}
	if more := len(results) - shown; more > 0 {
		clauses = append(clauses, "and "+text.Count(more, "more score"))
	}
	return strings.Join(clauses, ", ")
}
