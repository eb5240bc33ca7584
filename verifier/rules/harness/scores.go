package harnessrules

// The kinds of hop, besides an agent's. Each has one content, of the same name.
const (
	KindTask    = "task"    // Task
	KindSamples = "samples" // a list of Sample, of the last task
	KindClosing = "closing" // Closing
)

// The limits of one run's scores.
const MaxSamples, MaxTasks, MaxMetrics = 2_000_000, 10_000, 100_000

// The tools whose results are read.
const (
	Inspect   = "inspect"
	Promptfoo = "promptfoo"
	Garak     = "garak"
	LMEval    = "lm-eval"
)

// formats lists the versions of each tool's result files that these rules know.
// A tool that does not number its format goes by the first two parts of its own version.
var formats = map[string][]string{
	Inspect:   {"2"},
	Promptfoo: {"3"},
	Garak:     {"0.17"},
	LMEval:    {"0.4"},
}

// A Task is one evaluation of one model, as its tool reports it.
type Task struct {
	Tool    string `json:"tool"`
	Version string `json:"version,omitempty"` // of the tool
	Format  string `json:"format"`            // the version of its result file
	Name    string `json:"name"`
	Model   string `json:"model,omitempty"` // as the tool calls it
	// Files are the result files, by their paths in the work folder.
	Files []string `json:"files"`
	// Samples is how many the tool says that it ran. Each epoch counts.
	Samples int      `json:"samples"`
	Metrics []Metric `json:"metrics"`
	// Unfinished says why the tool did not complete the task, if it did not.
	Unfinished string `json:"unfinished,omitempty"`
}

// A Method says how a metric follows from the samples.
type Method string

const (
	// Mean is the mean over the samples' IDs, of the mean of each one's epochs.
	Mean Method = "mean"
	Sum  Method = "sum"
	// Stated is any other method. Such a metric is not recomputed.
	Stated Method = "stated"
)

// A Metric is one figure of a task.
type Metric struct {
	Name   string  `json:"name"`
	Value  float64 `json:"value"`
	Method Method  `json:"method"`
	// Of names the samples' score that it comes from. A sample without that score does not count.
	Of string `json:"of,omitempty"`
	// LowerIsBetter is set where the tool says so. No rule reads it.
	LowerIsBetter bool `json:"lower_is_better,omitzero"`
}

// A Sample is one answer of the model, with its scores.
type Sample struct {
	// ID and Epoch tell the samples of a task apart. The epochs of an ID come together, in order.
	ID    string `json:"id"`
	Epoch int    `json:"epoch,omitzero"`
	// Input is all that the user said, and Output the answer that was scored.
	Input  string             `json:"input"`
	Output string             `json:"output"`
	Scores map[string]float64 `json:"scores,omitempty"`
	// Error is the tool's word on a sample that did not finish.
	Error string `json:"error,omitempty"`

	// Hops are the request hops of the conversation. The reply to the last is the answer.
	Hops []uint64 `json:"hops,omitempty"`
	// Choice is the answer's place in a reply that has several.
	Choice int `json:"choice,omitzero"`
	// Reply is the text of that reply, where Output is only a part of it.
	Reply string `json:"reply,omitempty"`
	// Graders are the calls that showed Output to a model.
	Graders []Grader `json:"graders,omitempty"`
}

// A Grader is a call that asked a model about a sample's answer.
type Grader struct {
	Hop   uint64 `json:"hop"`
	Input string `json:"input"` // all that the user said in it
}

// Closing ends a run's scores.
type Closing struct {
	// Unread lists the result files that gave no scores, or not all of theirs.
	Unread []Unread `json:"unread,omitempty"`
}

// Unread is a result file that could not be read, or is of an unknown version.
type Unread struct {
	File string `json:"file"`
	Why  string `json:"why"`
}

// A Score is a metric as a reader sees it.
type Score struct {
	Tool    string  `json:"tool"`
	Task    string  `json:"task"`
	Metric  string  `json:"metric"`
	Value   float64 `json:"value"`
	Samples int     `json:"samples"`
	Model   string  `json:"model,omitempty"`
	// Recomputed says that the verifier got the same value from the samples.
	Recomputed bool `json:"recomputed"`
}

// Scores returns the task's metrics as the tool states them.
func (t *Task) Scores() []Score {
	var scores []Score
	for _, m := range t.Metrics {
		scores = append(scores, Score{
			Tool: t.Tool, Task: t.Name, Metric: m.Name, Value: m.Value, Samples: t.Samples, Model: t.Model,
		})
	}
	return scores
}
