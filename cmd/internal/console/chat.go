package console

import (
	"errors"
	"slices"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// maxSteps bounds the hops that a task's page follows. The audit view has them all.
const maxSteps = 400

// A message is one entry of a task's conversation: a line that the task wrote, or a hop.
type message struct {
	Time time.Time
	Said string

	Hop     hopRow
	Note    string   // stands for a hop that is no action
	Outcome string   // its last decision
	Later   []hopRow // the hops that belong to it
}

var notes = map[string]string{
	record.KindOpen:   "Run opened in the log",
	record.KindFreeze: "Rules frozen in a signed checkpoint",
	"isolation":       "Isolation measured and recorded",
}

var errEnough = errors.New("enough")

// readThread reads a live journal. Its first result is false if there are more hops than it holds.
func readThread(dir string) (whole bool, messages []message, err error) {
	at := map[uint64]int{}
	var describer rules.Describer
	err = journal.Read(dir, func(hop *record.Hop) error {
		seq, kind := hop.Leaf.Seq, hop.Body.Kind
		if seq == maxSteps {
			return errEnough
		}
		row := newHopRow(int(seq), hop, &describer)
		// This process's own gate records an approval only once it has checked the signature.
		row.Gist = row.Text(true)
		if i, ok := at[hop.Body.Ref]; ok && hop.Body.Ref != 0 {
			messages[i].Later = append(messages[i].Later, row)
			if kind == agentrules.KindSettle {
				messages[i].Outcome = row.Decision
			}
		} else if hop.Leaf.Class != record.ClassTerminal && kind != record.KindStart && kind != agentrules.KindCoverage && kind != agentrules.KindNote {
			at[seq] = len(messages)
			messages = append(messages, message{Time: row.Time, Hop: row, Note: notes[kind], Outcome: row.Decision})
		}
		return nil
	})
	if err == errEnough {
		return false, messages, nil
	}
	return true, messages, err
}

func (req *request) showTask() error {
	t, err := req.taskRun()
	if err != nil {
		return err
	}
	state := t.State()
	data, messages := map[string]any{"Task": t, "State": state, "Whole": true}, []message(nil)
	if state.Run != (record.RunID{}) {
		data["Whole"], messages, err = readThread(req.Recorder.Home.RunDir(state.Run))
		if err != nil {
			return err
		}
		data["Cards"], data["Problem"] = req.cards(state.Run)
		data["Run"] = state.Run.String()
	}
	if state.Done && data["Run"] != nil {
		if e, err := req.verified(state.Run.String()); err != nil {
			data["Problem"] = err.Error()
		} else {
			data["View"] = newVerdictView(e.Report, e.FileName)
			data["Artifacts"], _, _ = e.artifacts(0)
		}
	}
	messages = append(messages, state.said...)
	slices.SortStableFunc(messages, func(a, b message) int { return a.Time.Compare(b.Time) })
	data["Messages"] = messages
	return req.page("task", t.Task.Title, data)
}
