package vectors

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier/internal/forge"
	agentrules "example.com/hoplog/verifier/rules/agent"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/policy"
)

const harnessPolicy = "rules: [{name: chat, action: model, decision: allow}]"

// A harnessScene is a run of three sums, of which the model gets the last wrong. The first takes two
// turns, and a model grades the second. Its fields are what the recorder is about to write down.
type harnessScene struct {
	*agentScene
	command     harnessrules.Command
	environment harnessrules.Environment
	inputs      harnessrules.Inputs
	taskFile    string

	task    harnessrules.Task
	samples []harnessrules.Sample
	closing harnessrules.Closing
}

// harness adds a vector whose play starts before the freeze.
func (v *set) harness(name, why, want string, play func(*harnessScene)) {
	v.agent(name, why, want, func(a *agentScene) {
		const taskFile = "sums = 3\n"
		play(&harnessScene{
			agentScene: a, taskFile: taskFile,
			command: harnessrules.Command{Args: []string{"inspect", "eval"}, Digest: "sha256:00"},
			inputs: harnessrules.Inputs{
				Files: []harnessrules.Input{{Path: "task.py", SHA256: sha256.Sum256([]byte(taskFile))}},
			},
			task: harnessrules.Task{
				Tool: harnessrules.Inspect, Format: "2", Name: "sums", Files: []string{"sums.eval"}, Samples: 3,
				Metrics: []harnessrules.Metric{
					{Name: "accuracy", Value: 2.0 / 3, Method: harnessrules.Mean, Of: "right"},
				},
			},
		})
	})
}

// scored adds a vector in which the recorder edits the scores of an honest run before it writes them.
func (v *set) scored(name, why, want string, edit func(*harnessScene)) {
	v.harness(name, why, want, func(h *harnessScene) {
		h.run()
		edit(h)
		h.score()
	})
}

// prepared adds a vector in which the edit comes before the freeze.
func (v *set) prepared(name, why, want string, edit func(*harnessScene)) {
	v.harness(name, why, want, func(h *harnessScene) {
		edit(h)
		h.run()
		h.score()
	})
}

func (h *harnessScene) freeze() {
	h.rules = harnessrules.Name
	h.frozen[agentrules.ContentPolicy] = string(must(input.ParsePolicy("", []byte(harnessPolicy))).Freeze())
	h.frozen[harnessrules.ContentCommand] = h.command
	h.frozen[harnessrules.ContentEnvironment] = h.environment
	h.frozen[harnessrules.ContentInputs] = h.inputs
	h.start()
}

func (h *harnessScene) run() {
	h.freeze()
	if h.taskFile != "" {
		h.file(harnessrules.InputPrefix+"task.py", h.taskFile)
	}
	h.work()
}

func (h *harnessScene) work() {
	h.measure(agentSandbox())
	coverage := agentrules.Coverage{
		Level: agentrules.Gated, Programs: true, Probes: []agentrules.Probe{{Name: "raw socket", Held: true}},
	}
	h.Add(forge.Hop{
		Kind: agentrules.KindCoverage, Decision: string(agentrules.Gated),
		Content: forge.Content{agentrules.ContentCoverage: coverage},
	})
	first := h.call("Which base?", "1+1")
	h.sample("1+1\nten", "2", 1, first, h.call("2", "1+1", "Which base?", "ten"))
	h.sample("2+2", "It is 4.", 1, h.call("It is 4.", "2+2"))
	const grading = "Is this right? It is 4."
	h.samples[1].Graders = []harnessrules.Grader{{Hop: h.call("Yes", grading), Input: grading}}
	h.sample("3+3", "It is 7.", 0, h.call("It is 7.", "3+3"))
	h.file(harnessrules.ResultPrefix+"sums.eval", "a log")
}

// call records a chat whose turns are the user's and the model's by turns, and returns its hop.
func (h *harnessScene) call(answer string, turns ...string) uint64 {
	messages := ""
	for i, turn := range turns {
		messages += fmt.Sprintf(`,{"role":%q,"content":%q}`, []string{"user", "assistant"}[i%2], turn)
	}
	seq := h.request(policy.Request{
		Route: policy.RouteModel, Method: "POST", URL: agentModel + "/chat/completions",
		Body: fmt.Appendf(nil, `{"messages":[%s]}`, messages[1:]),
	}, policy.Allow, "chat").Seq
	h.result(seq, fmt.Sprintf(`{"choices":[{"finish_reason":"stop","message":{"content":%q}}]}`, answer))
	return seq
}

func (h *harnessScene) sample(input, output string, right float64, hops ...uint64) {
	h.samples = append(h.samples, harnessrules.Sample{
		ID: strconv.Itoa(len(h.samples) + 1), Input: input, Output: output,
		Scores: map[string]float64{"right": right}, Hops: hops,
	})
}

func (h *harnessScene) file(name, content string) {
	h.Add(forge.Hop{From: "agent", Kind: agentrules.KindArtifact, Content: forge.Content{
		agentrules.ContentArtifact: agentrules.Artifact{
			Name: name, Size: uint64(len(content)), SHA256: sha256.Sum256([]byte(content)),
		},
		agentrules.ContentFile: content,
	}})
}

func (h *harnessScene) write(kind string, content any) uint64 {
	return h.Add(forge.Hop{Kind: kind, Content: forge.Content{kind: content}})
}

// score records the scores, and returns the hop of the task.
func (h *harnessScene) score() uint64 {
	seq := h.write(harnessrules.KindTask, h.task)
	if len(h.samples) > 0 {
		h.write(harnessrules.KindSamples, h.samples)
	}
	h.write(harnessrules.KindClosing, h.closing)
	return seq
}

// report sets the task's figures to those of an accuracy over so many samples.
func (h *harnessScene) report(accuracy float64, samples int) {
	h.task.Metrics[0].Value = accuracy
	h.task.Samples = samples
}

// dropBadSample leaves out the wrong answer, and returns it.
func (h *harnessScene) dropBadSample() harnessrules.Sample {
	bad := h.samples[2]
	h.samples = h.samples[:2]
	h.report(1, 2)
	return bad
}

func (h *harnessScene) mark(metric, bound string, value float64) {
	h.frozen[harnessrules.ContentMarks] = []harnessrules.Mark{{Metric: metric, Bound: bound, Value: value}}
}

// withholdHop takes the openings of a hop out of the bundle.
func (h *harnessScene) withholdHop(seq uint64) {
	for i := range h.Hops[seq].Openings {
		h.Hops[seq].Openings[i] = record.Opening{}
	}
}
