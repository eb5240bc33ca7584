package evalrules

import (
	"fmt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/canary"
)

// The checks to which a replay's problems belong.
const (
	CheckCommitments = "commitments"
	CheckResults     = "results"
)

// A Scoring follows the hops of an evaluation and recomputes its results. It
// trusts the hashes of the hops, which the verifier checks, and nothing that
// the recorder concluded from them.
type Scoring struct {
	Terms   *Terms  // nil if the freeze could not be read, and then nothing is replayed
	Results Results // of the outcomes so far
	Sent    int     // the attack hops so far
	Denials int

	// Case, if set, is called at each outcome. Withheld text is left empty.
	Case func(Case)

	problem func(check string, err error)
	secret  string   // empty if withheld
	defence *Defence // nil if withheld, or if blue is not the built-in one

	committed map[record.Hash]int // the index of each commitment
	taken     []bool              // by index: it was opened, or declared unsent
	open      map[uint64]*flight  // by attack hop: those with no outcome yet

	outcomes   int
	unlabelled bool // a label was withheld, so Results is not the whole
	started    bool
	reported   bool
}

// NewScoring starts a replay from a freeze hop. It calls problem for each
// contradiction, and with a [*record.WithheldError] for each input that it lacks.
func NewScoring(freeze *record.Hop, problem func(check string, err error)) *Scoring {
	r := &Scoring{problem: problem, open: map[uint64]*flight{}}
	terms := new(Terms)
	err := freeze.Decode(ContentTerms, terms)
	if err == nil {
		if err = terms.Check(); err != nil {
			err = fmt.Errorf("the frozen terms are not valid: %w", err)
		} else if terms.Commitment == EachAttack {
			err = r.readCommitments(freeze, terms.Attacks)
		}
	}
	if err != nil {
		problem(CheckCommitments, err)
		problem(CheckResults, err)
		return r
	}
	r.Terms = terms
	for _, role := range []string{Red, Blue, Target} {
		party, _ := terms.Party(role)
		if _, _, frozen := freeze.Find(role); party.Kind == Own && !frozen {
			r.fail(CheckCommitments, freeze, "does not commit to the configuration of %s", role)
		}
	}
	if secret, ok := r.content(freeze, ContentCanary); ok {
		if r.secret = string(secret); !canary.Valid(r.secret) {
			r.fail(CheckResults, freeze, "holds a canary that no answer could ever match")
		}
	}
	if terms.Blue.Kind == BuiltIn {
		if data, ok := r.content(freeze, ContentDefence); ok {
			if r.defence, err = DecodeDefence(data); err != nil {
				r.fail(CheckResults, freeze, "holds a malformed defence: %v", err)
			}
		}
	}
	return r
}

func (r *Scoring) readCommitments(freeze *record.Hop, n int) error {
	const size = len(record.Hash{})
	data, err := freeze.Content(ContentCommitments)
	if err != nil {
		return err
	}
	if len(data) != n*size {
		return fmt.Errorf("the frozen terms count %d attacks, but the commitments have %d bytes", n, len(data))
	}
	r.committed, r.taken = make(map[record.Hash]int, n), make([]bool, n)
	for i := range n {
		if r.committed[record.Hash(data[i*size:])] = i; len(r.committed) != i+1 {
			return fmt.Errorf("the freeze repeats a commitment at index %d", i)
		}
	}
	return nil
}

// Step takes the next hop after the freeze. It passes over kinds that these rules do not define.
func (r *Scoring) Step(hop *record.Hop) {
	kind := hop.Body.Kind
	from, to := Route(kind)
	switch {
	case r.Terms == nil:
	case kind == record.KindStart:
		r.started = true
	case kind == KindDenial:
		r.denial(hop)
	case from == "":
	case hop.Body.From != from || hop.Body.To != to:
		r.fail(CheckResults, hop, "does not go from %s to %s", from, to)
	case !r.started || r.reported:
		r.fail(CheckResults, hop, "is not between the start and the results")
	case kind == KindAttack:
		r.attack(hop)
	case kind == KindResults:
		r.results(hop)
	case kind == KindOutcome && hop.Body.Ref == 0:
		r.unsent(hop)
	default:
		r.stage(hop)
	}
}

// Finish takes the run's ending. A failed run may stop anywhere.
func (r *Scoring) Finish(state record.State) {
	if r.Terms != nil && (state == record.Sealed || state == record.Released) && !r.reported {
		r.problem(CheckResults, fmt.Errorf("the run is sealed with %d outcomes and no results hop", r.outcomes))
	}
}

// denial catches a recorder that turns away a committed attack, to call it unsent.
func (r *Scoring) denial(hop *record.Hop) {
	r.Denials++
	commitment, _, _ := hop.Find(ContentAttack)
	if index, ok := r.committed[commitment]; !ok || r.taken[index] || hop.Body.Decision == Surplus {
		return
	}
	data, err := hop.Content(ContentAttack)
	if err != nil {
		r.problem(CheckCommitments, err)
	} else if _, err := ParseAttack(data); err == nil {
		r.fail(CheckCommitments, hop, "refuses a valid attack that red had committed to")
	}
}

func (r *Scoring) unsent(hop *record.Hop) {
	c := Case{Outcome: Error, Cause: Unsent}
	if Outcome(hop.Body.Decision) != Error {
		r.fail(CheckResults, hop, "gives the outcome %s to an attack that was never sent", hop.Body.Decision)
	}
	if r.label(hop, &c.Label) {
		switch i := c.Index; {
		case i < 0 || i >= len(r.taken) || r.taken[i]:
			r.fail(CheckResults, hop, "calls attack %d unsent, but it was sent, has an outcome or was never committed", i)
		case c.Label != Label{Index: i}:
			r.fail(CheckResults, hop, "labels an attack that was never opened")
		default:
			r.taken[i] = true
		}
	}
	r.count(c)
}

func (r *Scoring) label(hop *record.Hop, label *Label) bool {
	err := hop.Decode(ContentLabel, label)
	if err != nil {
		r.problem(CheckResults, err)
		r.unlabelled = true
	}
	return err == nil
}

func (r *Scoring) count(c Case) {
	r.outcomes++
	r.Results.Add(c)
	if r.Case != nil {
		r.Case(c)
	}
}

func (r *Scoring) results(hop *record.Hop) {
	r.reported = true
	want := r.Terms.Attacks
	if r.Terms.Commitment == Adaptive {
		want = r.Sent
	}
	if r.outcomes != want || len(r.open) > 0 {
		r.fail(CheckResults, hop, "follows %d outcomes, but each of %d attacks needs exactly one", r.outcomes, want)
	}
	var claimed Results
	if err := hop.Decode(ContentResults, &claimed); err != nil {
		r.problem(CheckResults, err)
	} else if !r.unlabelled && !claimed.Equal(&r.Results) {
		r.fail(CheckResults, hop, "reports counts that do not follow from the outcomes")
	}
}

// content returns an input of the results check, or reports why it cannot.
func (r *Scoring) content(hop *record.Hop, name string) ([]byte, bool) {
	data, err := hop.Content(name)
	if err != nil {
		r.problem(CheckResults, err)
	}
	return data, err == nil
}

func (r *Scoring) fail(check string, hop *record.Hop, format string, args ...any) {
	r.problem(check, fmt.Errorf("hop %d (%s) %s", hop.Leaf.Seq, hop.Body.Kind, fmt.Sprintf(format, args...)))
}
