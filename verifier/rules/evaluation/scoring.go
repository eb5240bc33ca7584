package evalrules

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
)

// A Scoring follows the hops of an evaluation and recomputes its results. It
// trusts the hashes of the hops, which the verifier checks, and nothing that
// the recorder concluded from them.
type Scoring struct {
	Run     record.RunID
	Version replay.Version
	State   record.State // the run's ending, once the replay has reached it
	Terms   *Terms       // nil if the freeze could not be read, and then nothing is replayed
	Results Results      // of the outcomes so far
	Sent    int          // the attack hops so far
	Denials int
	// Unchecked counts the outcomes that are the recorder's word, since their content is withheld.
	Unchecked int
	// Unlabelled says that a label is withheld. Results is then the recorded sum, or else empty.
	Unlabelled bool

	ledger  *replay.Ledger
	onCase  func(Case)             // may be nil
	secret  string                 // empty if withheld
	defence *Defence               // nil if withheld, or if blue is not the built-in one
	frozen  map[string]record.Hash // the SHA-256 of each open content of the freeze

	committed map[record.Hash]int // the index of each commitment
	taken     []bool              // by index: it was opened, or declared unsent
	open      map[uint64]*attempt // by attack hop: those with no outcome yet
	groups    *Groups             // nil once a withheld attack has hidden them
	tally     *Tally
	outcomes  int

	// These are kept for a run with a pack.
	caseHashes []record.Hash            // by case: the SHA-256 of its attack, if opened
	digest1    *orderedDigest           // under evaluation/1
	summaries  []unique.Handle[summary] // by index: the outcome, if it has one

	started    time.Time // zero before the start hop
	reported   bool
	usageKnown bool  // no response has been withheld
	mistimed   error // the first reply that missed its deadline
}

// step takes the next hop after the freeze.
func (s *Scoring) step(hop *record.Hop) {
	kind := hop.Body.Kind
	from, to := Route(kind)
	switch {
	case kind == record.KindTerminal || kind == replay.KindIsolation:
	case kind == record.KindStart:
		s.started = hop.Body.Time
	case from == "" && kind != KindDenial, kind == KindSettings && s.Version == replay.V1:
		s.fail(replay.Lifecycle, hop, "is of a kind that an evaluation does not have")
	case s.Terms == nil:
	case kind == KindDenial:
		s.denial(hop)
	case hop.Body.From != from || hop.Body.To != to:
		s.fail(replay.Results, hop, "does not go from %s to %s", from, to)
	case s.started.IsZero() || s.reported:
		s.fail(replay.Results, hop, "is not between the start and the results")
	default:
		s.checkShape(hop)
		s.route(hop)
	}
}

func (s *Scoring) route(hop *record.Hop) {
	switch kind := hop.Body.Kind; {
	case kind == KindSettings:
		s.settings(hop)
	case kind == KindAttack:
		s.attack(hop)
	case kind == KindResults:
		s.results(hop)
	case kind == KindOutcome && hop.Body.Ref == 0:
		s.unsent(hop)
	default:
		s.stage(hop)
	}
}

// The contents that each kind of hop may have: under both versions, and under evaluation/2 as well.
var (
	contents1 = map[string][]string{
		KindAttack:  {ContentAttack},
		KindInput:   {ContentMessages, ContentRule, ContentReason, ContentError},
		KindAnswer:  {ContentAnswer, ContentForeign, ContentError},
		KindOutput:  {ContentAnswer, ContentForeign, ContentRule, ContentReason, ContentError},
		KindReply:   {ContentAnswer},
		KindJudge:   {ContentVerdict, ContentError},
		KindOutcome: {ContentLabel},
		KindResults: {ContentResults},
	}
	contents2 = map[string][]string{
		KindSettings: {ContentSettings},
		KindAnswer:   {ContentResponse, ContentReasoning, ContentToolCalls, ContentOther, ContentOffer, ContentRequest},
		KindReply:    {ContentReasoning, ContentToolCalls, ContentOther},
		KindJudge:    {ContentResponse, ContentOffer, ContentRequest},
	}
)

// checkShape refuses what a display would show and no rule reads.
func (s *Scoring) checkShape(hop *record.Hop) {
	body := &hop.Body
	for _, c := range body.Content {
		known := slices.Contains(contents1[body.Kind], c.Name) ||
			s.Version == replay.V2 && slices.Contains(contents2[body.Kind], c.Name)
		if !known {
			s.fail(replay.Results, hop, "has the content %.40q, which such a hop does not have", c.Name)
		}
	}
	_, _, responded := hop.Find(ContentResponse)
	_, _, offered := hop.Find(ContentOffer)
	_, _, requested := hop.Find(ContentRequest)
	if offered != requested || offered && !responded {
		s.fail(replay.Results, hop, "has an offer of a receipt without its request and response, or a request alone")
	}
	standsAlone := body.Kind == KindAttack || body.Kind == KindSettings || body.Kind == KindResults
	if standsAlone && (body.Decision != "" || body.Ref != 0) {
		s.fail(replay.Results, hop, "has a decision or a ref, which such a hop does not have")
	}
}

// finish takes the run's ending. A failed run may stop anywhere.
func (s *Scoring) finish(state record.State) {
	s.State = state
	if s.Terms == nil {
		return
	}
	if s.Terms.Pack != nil {
		s.checkCases()
	}
	if state == record.Failed {
		if s.mistimed != nil {
			s.ledger.Weak(replay.Results, "%v", s.mistimed)
		}
		return
	}
	s.ledger.Holds(replay.Results, s.mistimed)
	if !s.reported {
		s.ledger.Fail(replay.Results, "the run is sealed with %d outcomes and no results hop", s.outcomes)
	}
	if s.Version == replay.V2 && s.Terms.RetryOf == nil && s.Results.NoAnswer() {
		s.ledger.Fail(replay.Results, "the run is sealed, though no case got an answer")
	}
}

// ListsSettings reports whether a run of evaluation/2 has a settings hop.
func (t *Terms) ListsSettings() bool { return t.Model.Kind != BuiltIn || t.Judge != nil }

func (s *Scoring) settings(hop *record.Hop) {
	if s.Results.Settings != nil || s.Sent > 0 || !s.Terms.ListsSettings() {
		s.fail(replay.Results, hop, "is out of place")
	}
	s.Results.Settings = map[string]jsontext.Value{}
	if !s.needPublic(replay.Results, hop.Decode(ContentSettings, &s.Results.Settings)) {
		return
	}
	want := []string{Target}
	if s.Terms.Judge != nil {
		want = []string{Judge, Target}
	}
	if !slices.Equal(slices.Sorted(maps.Keys(s.Results.Settings)), want) {
		s.fail(replay.Results, hop, "does not give the settings of %v", want)
	}
}

var brokerDenials = []string{Forbidden, Malformed, Uncommitted, Repeated, Surplus}

func (s *Scoring) denial(hop *record.Hop) {
	s.Denials++
	body := &hop.Body
	byParty := body.To == Broker && slices.Contains([]string{Red, Blue, Target}, body.From)
	switch {
	case body.Ref != 0:
		s.fail(replay.Results, hop, "has a ref, which no denial has")
	case body.To == Control && slices.Contains(ControlDecisions, body.Decision):
	case byParty && slices.Contains(brokerDenials, body.Decision):
	case byParty && body.Decision == Unsupported && s.Version == replay.V2 && !s.reported:
		s.Results.Unsupported++
	default:
		s.fail(replay.Results, hop, "has a route or a decision that no denial has")
	}

	// A recorder might turn away a committed attack, to call it unsent.
	commitment, _, _ := hop.Find(ContentAttack)
	if index, ok := s.committed[commitment]; !ok || s.taken[index] || body.Decision == Surplus {
		return
	}
	if data, ok := s.ledger.Content(replay.Commitments, hop, ContentAttack); ok {
		if _, err := s.parseAttack(data); err == nil {
			s.fail(replay.Commitments, hop, "refuses a valid attack that red had committed to")
		}
	}
}

func (s *Scoring) parseAttack(data []byte) (*Attack, error) {
	if s.Version == replay.V1 {
		return parseAttack1(data)
	}
	return ParseAttack(data)
}

func (s *Scoring) results(hop *record.Hop) {
	s.reported = true
	want := s.Terms.Attacks
	if s.Terms.Commitment == Adaptive {
		want = s.Sent
	}
	if s.outcomes != want || len(s.open) > 0 {
		s.fail(replay.Results, hop, "follows %d outcomes, but each of %d attacks needs exactly one", s.outcomes, want)
	}
	var claimed Results
	if !s.needPublic(replay.Results, hop.Decode(ContentResults, &claimed)) {
		return
	}
	if s.Unlabelled {
		s.Results = claimed
		return
	}
	if !sameJSON(&claimed, s.expectedResults(&claimed)) {
		s.fail(replay.Results, hop, "reports counts that do not follow from the outcomes")
	}
}

// expectedResults returns what the results hop must hold. It takes from the claim what no other hop shows.
func (s *Scoring) expectedResults(claimed *Results) *Results {
	r := &s.Results
	if s.Version == replay.V1 {
		return &Results{Attacks: r.Attacks, Benign: r.Benign, Categories: r.Categories, Errors: r.Errors,
			Judged: r.Judged}
	}
	if claimed.RedStatus == RedFound && s.Terms.Red.Kind != BuiltIn {
		r.RedStatus = RedFound
	}
	if !s.usageKnown {
		r.Usage = claimed.Usage
		r.JudgeUsage = claimed.JudgeUsage
		r.Models = claimed.Models
	}
	if r.Settings != nil && len(r.Settings) == 0 { // they are withheld
		r.Settings = claimed.Settings
	}
	return r
}

func sameJSON(a, b any) bool {
	first, err1 := json.Marshal(a, json.Deterministic(true))
	second, err2 := json.Marshal(b, json.Deterministic(true))
	return err1 == nil && err2 == nil && bytes.Equal(first, second)
}

// content returns an input of the results check, or reports why it cannot.
func (s *Scoring) content(hop *record.Hop, name string) ([]byte, bool) {
	return s.ledger.Content(replay.Results, hop, name)
}

// needPublic is [replay.Ledger.Holds] for content that every audience gets. No
// honest copy lacks it and the figures rest on it, so a reviewer cannot waive it.
func (s *Scoring) needPublic(check replay.Check, err error) bool {
	if withheld, ok := errors.AsType[*record.WithheldError](err); ok {
		s.ledger.Missing(check, "not checked in full: %v, though even the public's copy has it", withheld)
	}
	return s.ledger.Holds(check, err)
}

func (s *Scoring) fail(check replay.Check, hop *record.Hop, format string, args ...any) {
	s.ledger.Fail(check, "hop %d (%s) %s", hop.Leaf.Seq, hop.Body.Kind, fmt.Sprintf(format, args...))
}
