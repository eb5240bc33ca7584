package harness

import (
	"io"
	"slices"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// An answer is one choice of a recorded reply, which one sample may take.
type answer struct {
	call   *harnessrules.Call
	choice int
	taken  bool
	// text is read only for an answer that a sample's output does not match.
	text string
}

// An answerIndex finds the answers of a run that no sample has taken yet.
type answerIndex struct {
	dir      string // the journal's
	byBoth   answerQueues[[2]record.Hash]
	byInput  answerQueues[record.Hash]
	byOutput answerQueues[record.Hash]
	byWhole  answerQueues[record.Hash]
}

type answerQueues[Key comparable] map[Key][]*answer

// take returns the first answer under a key that is still free, or nil. The key stays in the map.
func (q answerQueues[Key]) take(key Key) *answer {
	for i, a := range q[key] {
		if !a.taken {
			a.taken = true
			q[key] = q[key][i+1:]
			return a
		}
	}
	return nil
}

func (q answerQueues[Key]) knows(key Key) bool {
	_, known := q[key]
	return known
}

// eachCall reads the calls in a journal as the verifier will.
func eachCall(dir string, visit func(call *harnessrules.Call, texts []string)) error {
	reader := harnessrules.CallReader{
		OpenBlob: func(commitment record.Hash) (io.ReadCloser, error) { return journal.OpenBlob(dir, commitment) },
	}
	return journal.Read(dir, func(hop *record.Hop) error {
		call, texts, err := reader.Step(hop)
		if call != nil && err == nil {
			visit(call, texts)
		}
		return err
	})
}

func indexAnswers(dir string) (*answerIndex, error) {
	var calls []*harnessrules.Call
	continued := map[record.Hash]int{}
	err := eachCall(dir, func(call *harnessrules.Call, _ []string) {
		calls = append(calls, call)
		continued[call.Before]++
	})
	// An earlier turn may say just what the last one does, so those that were continued come last.
	slices.SortStableFunc(calls, func(a, b *harnessrules.Call) int {
		return min(continued[a.Whole], 1) - min(continued[b.Whole], 1)
	})
	x := &answerIndex{
		dir: dir, byBoth: answerQueues[[2]record.Hash]{}, byInput: answerQueues[record.Hash]{},
		byOutput: answerQueues[record.Hash]{}, byWhole: answerQueues[record.Hash]{},
	}
	for _, call := range calls {
		x.add(call)
	}
	return x, err
}

func (x *answerIndex) add(call *harnessrules.Call) {
	for choice, keys := range call.Answers {
		a := &answer{call: call, choice: choice}
		if choice == 0 {
			x.byWhole[call.Whole] = append(x.byWhole[call.Whole], a)
		}
		x.byInput[keys.Input] = append(x.byInput[keys.Input], a)
		for _, output := range keys.Outputs {
			both := [2]record.Hash{keys.Input, output}
			x.byBoth[both] = append(x.byBoth[both], a)
			x.byOutput[output] = append(x.byOutput[output], a)
		}
	}
}

// readTexts sets the text of some answers.
func (x *answerIndex) readTexts(answers []*answer) error {
	if len(answers) == 0 {
		return nil
	}
	wanted := map[uint64][]*answer{}
	for _, a := range answers {
		wanted[a.call.Hop] = append(wanted[a.call.Hop], a)
	}
	return eachCall(x.dir, func(call *harnessrules.Call, texts []string) {
		for _, a := range wanted[call.Hop] {
			a.text = texts[a.choice]
		}
	})
}

// conversation takes the earlier turns that led to an answer, and returns the hops of all in order.
func (x *answerIndex) conversation(last *answer) (hops []uint64) {
	for a := last; a != nil; a = x.byWhole.take(a.call.Before) {
		hops = append(hops, a.call.Hop)
		if a.call.Before == (record.Hash{}) {
			break
		}
	}
	slices.Reverse(hops)
	return hops
}

// grader takes the call that asked a grader's prompt, and returns its hop or zero.
func (x *answerIndex) grader(input string) uint64 {
	a := x.byInput.take(harnessrules.InputKey(input))
	if a == nil || a.choice != 0 {
		return 0
	}
	return a.call.Hop
}
