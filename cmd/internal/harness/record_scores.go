package harness

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// A hop of samples ends at batchSize bytes of text or batchCount samples. One sample may
// have maxSampleSize, which fits in a hop even if JSON escapes every other byte.
const batchSize, batchCount, maxSampleSize = 256 << 10, 100, 4 << 20

// maxUnread bounds the names of unread files.
const maxUnread = 100

// A scoreRecorder ties the samples of a run to its calls, and records them.
//
// It reads the samples twice. The first time each takes its answer, so that
// none can be taken later as an earlier turn or as a grader's.
type scoreRecorder struct {
	hiding
	journal *journal.Journal
	index   *answerIndex
	hop     *secrets.Hop // the one being made

	tasks            []*tiedTask
	samples, metrics int
}

type tiedTask struct {
	Result
	ties []tie // by sample
}

type tie struct {
	input, output record.Hash
	answer        *answer // nil if none was found
}

func recordScores(j *journal.Journal, h hiding, results []Result, unread []harnessrules.Unread) error {
	if err := j.Sync(); err != nil {
		return err
	}
	index, err := indexAnswers(j.Dir())
	if err != nil {
		return err
	}
	r := &scoreRecorder{hiding: h, journal: j, index: index}
	for _, result := range results {
		if err := r.read(result); err != nil {
			unread = append(unread, harnessrules.Unread{File: result.Files[0], Why: text.Short(err.Error(), 300)})
		}
	}
	if err := r.tie(); err != nil {
		return err
	}
	r.hop = h.hider.NewHop()
	for _, task := range r.tasks {
		if err := r.record(task); err != nil {
			return err
		}
	}
	return r.close(unread)
}

// read notes what each sample of a task asked and got. A task is recorded whole or not at all.
func (r *scoreRecorder) read(result Result) error {
	if len(r.tasks) == harnessrules.MaxTasks || r.metrics+len(result.Metrics) > harnessrules.MaxMetrics {
		return fmt.Errorf("the run is over the limit of %d tasks or %d metrics",
			harnessrules.MaxTasks, harnessrules.MaxMetrics)
	}
	size := len(result.Name) + len(result.Model) + len(result.Version)
	for _, m := range result.Metrics {
		size += len(m.Name) + len(m.Of)
	}
	if size > batchSize {
		return errors.New("the names of its task and metrics are over the limit of " + text.Size(batchSize))
	}
	task := &tiedTask{Result: result}
	err := result.Each(func(s harnessrules.Sample) error {
		if r.samples+len(task.ties) == harnessrules.MaxSamples {
			return fmt.Errorf("the run is over the limit of %d samples", harnessrules.MaxSamples)
		}
		if sizeOf(s) > maxSampleSize {
			return fmt.Errorf("the sample %s is over the limit of %s", s.Name(), text.Size(maxSampleSize))
		}
		r.hop = r.hider.NewHop()
		input, output := harnessrules.InputKey(r.input(s.Input)), harnessrules.OutputKey(r.output(s.Output))
		task.ties = append(task.ties, tie{input: input, output: output})
		return nil
	})
	if err != nil {
		return err
	}
	r.tasks = append(r.tasks, task)
	r.samples += len(task.ties)
	r.metrics += len(task.Metrics)
	return nil
}

func sizeOf(s harnessrules.Sample) int {
	size := len(s.ID) + len(s.Input) + len(s.Output) + len(s.Reply)
	for _, grader := range s.Graders {
		size += len(grader.Input) + 32
	}
	for name := range s.Scores {
		size += len(name) + 32
	}
	return size
}

// tie gives each sample the best answer that is left: one with its prompt and its output, or else
// with its prompt, or else with its output. The verifier says what is wrong with the last two.
func (r *scoreRecorder) tie() error {
	each := func(find func(tie) *answer) (found []*answer) {
		for _, task := range r.tasks {
			for i, t := range task.ties {
				if t.answer != nil {
					continue
				}
				task.ties[i].answer = find(t)
				if task.ties[i].answer != nil {
					found = append(found, task.ties[i].answer)
				}
			}
		}
		return found
	}
	empty := harnessrules.OutputKey("")
	each(func(t tie) *answer { return r.index.byBoth.take([2]record.Hash{t.input, t.output}) })
	unlike := each(func(t tie) *answer { return r.index.byInput.take(t.input) })
	each(func(t tie) *answer {
		if t.output == empty {
			return nil
		}
		return r.index.byOutput.take(t.output)
	})
	return r.index.readTexts(unlike)
}

func (r *scoreRecorder) hide(s string) string {
	return r.hop.String(r.keys.String(strings.ToValidUTF8(s, "\uFFFD")))
}

// input returns a prompt as it is recorded. One that a request holds word for word has nothing left to hide.
func (r *scoreRecorder) input(s string) string {
	if r.index.byInput.knows(harnessrules.InputKey(s)) {
		return s
	}
	return r.hide(s)
}

// output is input for an answer.
func (r *scoreRecorder) output(s string) string {
	if r.index.byOutput.knows(harnessrules.OutputKey(s)) {
		return s
	}
	return r.hide(s)
}

func (r *scoreRecorder) record(task *tiedTask) error {
	if err := r.add(harnessrules.KindTask, r.hideTask(task.Task)); err != nil {
		return err
	}
	var batch []harnessrules.Sample
	size, ties := 0, task.ties
	return task.Each(func(s harnessrules.Sample) error {
		if len(ties) == 0 {
			return errors.New("a result file changed while it was read")
		}
		s = r.complete(s, ties[0].answer)
		ties = ties[1:]
		batch = append(batch, s)
		size += sizeOf(s)
		if size < batchSize && len(batch) < batchCount && len(ties) > 0 {
			return nil
		}
		full := batch
		batch, size = nil, 0
		return r.add(harnessrules.KindSamples, full)
	})
}

func (r *scoreRecorder) hideTask(task harnessrules.Task) harnessrules.Task {
	task.Name = r.hide(task.Name)
	task.Model = r.hide(task.Model)
	task.Version = r.hide(task.Version)
	task.Unfinished = text.Short(r.hide(task.Unfinished), 1000)
	task.Files = slices.Clone(task.Files)
	for i, file := range task.Files {
		task.Files[i] = r.hide(file)
	}
	task.Metrics = slices.Clone(task.Metrics)
	for i, m := range task.Metrics {
		task.Metrics[i].Name = r.hide(m.Name)
		task.Metrics[i].Of = r.hide(m.Of)
	}
	return task
}

// complete returns a sample as it is recorded: with its hops, and without its secrets.
func (r *scoreRecorder) complete(read harnessrules.Sample, a *answer) harnessrules.Sample {
	s := harnessrules.Sample{
		ID: r.hide(read.ID), Epoch: read.Epoch, Input: r.input(read.Input), Output: r.output(read.Output),
		Scores: map[string]float64{}, Error: text.Short(r.hide(read.Error), 1000),
	}
	for name, value := range read.Scores {
		s.Scores[r.hide(name)] = value
	}
	if a == nil {
		return s
	}
	s.Hops = r.index.conversation(a)
	s.Choice = a.choice
	if len(a.text) <= batchSize && strings.Contains(a.text, strings.TrimSpace(s.Output)) {
		s.Reply = a.text
	}
	for _, grader := range read.Graders {
		grader.Input = r.input(grader.Input)
		if grader.Grades(s) {
			grader.Hop = r.index.grader(grader.Input)
		}
		if grader.Hop != 0 {
			s.Graders = append(s.Graders, grader)
		}
	}
	return s
}

func (r *scoreRecorder) close(unread []harnessrules.Unread) error {
	var closing harnessrules.Closing
	for _, u := range unread[:min(len(unread), maxUnread)] {
		closing.Unread = append(closing.Unread, harnessrules.Unread{File: r.hide(u.File), Why: r.hide(u.Why)})
	}
	if more := len(unread) - maxUnread; more > 0 {
		rest := harnessrules.Unread{File: ".", Why: fmt.Sprintf("nor were %d more", more)}
		closing.Unread = append(closing.Unread, rest)
	}
	if err := r.add(harnessrules.KindClosing, closing); err != nil {
		return err
	}
	return r.journal.Sync()
}

// add writes the hop that is being made, and starts the next.
func (r *scoreRecorder) add(kind string, content any) error {
	hidden := r.hop.Content()
	r.hop = r.hider.NewHop()
	_, err := r.journal.Add(journal.Hop{
		From: "recorder", To: "recorder", Kind: kind, Content: append(hidden, journal.JSON(kind, content)),
	})
	return err
}
