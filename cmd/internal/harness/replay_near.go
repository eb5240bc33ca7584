package harness

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	harnessrules "example.com/hoplog/verifier/rules/harness"
	"example.com/hoplog/verifier/rules/policy"
)

// maxContrasted bounds a reply or a file in which varying values are looked for.
const maxContrasted = 8 << 20

// A NearMatch is a request that got a recorded reply, though it differs from that hop's.
type NearMatch struct {
	Hop     uint64        `json:"hop"`
	Changes []ValueChange `json:"changes"`
}

// A ValueChange is one value in which a request differs from its record.
type ValueChange struct {
	Kind     string `json:"kind"`
	Recorded string `json:"recorded"`
	// Now is empty for a secret.
	Now string `json:"now,omitempty"`

	value string // as it was compared
}

// A nearMatcher decides whether a text differs from its record in no more than
// values that are another in each run. docs/replay.md states its rules.
type nearMatcher struct {
	*Recording
	started time.Time

	// These are filled at the first request that is not in the record as it is.
	byShape  map[record.Hash][]*recordedRequest
	values   map[*recordedRequest][]varyingValue
	seed     maphash.Seed
	inInputs map[uint64]bool
	inRecord map[uint64]bool

	// Each new value stands for one recorded value throughout, and each recorded random value for one new.
	standsFor, replacedBy map[string]string
	hiders                map[bool]*secrets.Hider // by whether they follow the run's policy
}

func newNearMatcher(r *Recording) *nearMatcher {
	return &nearMatcher{
		Recording: r, started: time.Now(), seed: maphash.MakeSeed(),
		standsFor: map[string]string{}, replacedBy: map[string]string{}, hiders: map[bool]*secrets.Hider{},
	}
}

func (m *nearMatcher) index() error {
	if m.byShape != nil {
		return nil
	}
	m.byShape = map[record.Hash][]*recordedRequest{}
	m.values = map[*recordedRequest][]varyingValue{}
	m.inInputs = map[uint64]bool{}
	m.inRecord = map[uint64]bool{}
	m.note(m.inInputs, []byte(strings.Join(slices.Concat(m.command.Args, m.environment.Settings), " ")))
	for _, input := range m.inputs.Files {
		data, err := m.files[harnessrules.InputPrefix+input.Path].read(harnessrules.MaxInputTotal)
		if err != nil {
			return err
		}
		m.note(m.inInputs, data)
	}
	for _, q := range m.requests {
		text, err := q.text()
		if err != nil {
			return err
		}
		shape, values := m.note(m.inRecord, text)
		m.byShape[shape] = append(m.byShape[shape], q)
		m.values[q] = values
		if reply, err := q.reply.read(maxContrasted); err == nil {
			m.note(m.inRecord, reply)
		}
	}
	return nil
}

func (m *nearMatcher) note(in map[uint64]bool, text []byte) (record.Hash, []varyingValue) {
	shape, values := splitVarying(text)
	for _, value := range values {
		in[maphash.String(m.seed, value.text)] = true
	}
	return shape, values
}

// find returns the first unused request that a text nearly matches, if there is one.
func (m *nearMatcher) find(request policy.Request, text []byte, used map[*recordedRequest]bool) (
	*recordedRequest, []ValueChange, error) {
	if err := m.index(); err != nil {
		return nil, nil, err
	}
	if q, changes := m.findText(text, text, used); q != nil {
		return q, changes, nil
	}
	// The run's policy could call any part of a question hidden, so it has no say in a model's request.
	hider, err := m.hider(request.Route != policy.RouteModel)
	if err != nil {
		return nil, nil, err
	}
	hidden, err := hider.NewHop().Request(request)
	if err != nil {
		return nil, nil, nil // the recorder would have refused it too
	}
	hiddenText, err := comparedText(hidden, nil)
	if err != nil || !hidesOnlyWords(text, hiddenText) {
		return nil, nil, err
	}
	q, changes := m.findText(hiddenText, text, used)
	return q, changes, nil
}

// hidesOnlyWords reports whether no marker in a text has taken the place of a phrase.
func hidesOnlyWords(text, hidden []byte) bool {
	space := []byte(" ")
	return bytes.Count(text, space) == bytes.Count(hidden, space)
}

func (m *nearMatcher) hider(byPolicy bool) (*secrets.Hider, error) {
	if m.hiders[byPolicy] != nil {
		return m.hiders[byPolicy], nil
	}
	p, err := policy.Thaw(m.policy)
	if err != nil {
		return nil, err
	}
	if !byPolicy {
		p.Hidden = policy.Hidden{}
		p, err = policy.Thaw(p.Freeze())
	}
	if err != nil {
		return nil, err
	}
	m.hiders[byPolicy] = secrets.NewHider()
	m.hiders[byPolicy].Follow(p, string(m.policy))
	return m.hiders[byPolicy], nil
}

// findText matches a text, which is sent or else that with its secrets hidden.
func (m *nearMatcher) findText(text, sent []byte, used map[*recordedRequest]bool) (
	*recordedRequest, []ValueChange) {
	shape, values := splitVarying(text)
	for len(m.byShape[shape]) > 0 && used[m.byShape[shape][0]] {
		m.byShape[shape] = m.byShape[shape][1:]
	}
	for _, q := range m.byShape[shape] {
		if used[q] {
			continue
		}
		changes, ok := m.explain(m.values[q], values, true)
		if !ok {
			continue
		}
		for i, change := range changes {
			if change.Kind == HiddenValue && !bytes.Contains(sent, []byte(change.value)) {
				changes[i].Now = ""
			}
		}
		return q, changes
	}
	return nil, nil
}

// explain pairs the values of two texts of one shape. If every difference is
// allowed it returns them, and holds later texts to the same pairs.
func (m *nearMatcher) explain(recorded, now []varyingValue, mayBeRandom bool) ([]ValueChange, bool) {
	var changes []ValueChange
	standsFor, replacedBy := map[string]string{}, map[string]string{}
	listed := map[[2]string]bool{}
	for i, was := range recorded {
		is := now[i].text
		if was.text == is || listed[[2]string{was.text, is}] {
			continue
		}
		listed[[2]string{was.text, is}] = true
		changes = append(changes, ValueChange{Kind: was.kind, Recorded: was.text, Now: is, value: is})
		if m.standsFor[is] == was.text {
			continue
		}
		if !m.mayDiffer(was, is, mayBeRandom) || standsFor[is] != "" || replacedBy[was.text] != "" {
			return nil, false
		}
		if was.kind != ClockValue {
			standsFor[is] = was.text
		}
		if was.kind == RandomValue {
			replacedBy[was.text] = is
		}
	}
	maps.Copy(m.standsFor, standsFor)
	maps.Copy(m.replacedBy, replacedBy)
	return changes, true
}

// mayDiffer reports whether a new value may take the place of a recorded one.
func (m *nearMatcher) mayDiffer(was varyingValue, is string, mayBeRandom bool) bool {
	wasKey, isKey := maphash.String(m.seed, was.text), maphash.String(m.seed, is)
	switch {
	case m.inInputs[isKey] || m.inInputs[wasKey]:
		return false // what the inputs hold is the test itself
	case was.kind == ClockValue:
		return isDateWithin(was.text, m.began, m.ended) && isDateWithin(is, m.started, time.Now())
	case m.inRecord[isKey] || m.standsFor[is] != "":
		return false
	}
	return was.kind == HiddenValue || mayBeRandom && m.replacedBy[was.text] == ""
}

// sameFile reports whether a file differs from its record in no more than the
// time, its secrets, and the random values that the requests have shown.
func (m *nearMatcher) sameFile(recorded, now []byte) ([]ValueChange, bool, error) {
	hider, err := m.hider(true)
	if err == nil {
		err = m.index()
	}
	if err != nil {
		return nil, false, err
	}
	hidden := hider.NewHop().Bytes(now)
	shape, values := splitVarying(recorded)
	for _, text := range [][]byte{now, hidden} {
		newShape, newValues := splitVarying(text)
		if newShape != shape || !hidesOnlyWords(now, text) {
			continue
		}
		if changes, ok := m.explain(values, newValues, false); ok {
			return changes, true, nil
		}
	}
	return nil, false, nil
}

// repeated returns the values that two runs both put in place of random ones, and which so are not random.
func (m *nearMatcher) repeated(other *nearMatcher) (changes []ValueChange) {
	for _, was := range slices.Sorted(maps.Keys(m.replacedBy)) {
		if is := m.replacedBy[was]; other.standsFor[is] != "" {
			changes = append(changes, ValueChange{Kind: RandomValue, Recorded: was, Now: is})
		}
	}
	return changes
}

// standIn returns the value of a variable that the record does not give. It has the form of a marker.
func standIn(variable string) string {
	return policy.NewMarker(sha256.Sum256(fmt.Appendf(nil, "hoplog replay %s", variable)), "")
}
