package verifier

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/replay"
)

// A Claim is what a bundle shows, for people. Its text is escaped for a terminal.
type Claim struct {
	// Sentence says what was tested, against which model, with what result, in which state.
	Sentence string       `json:"sentence"`
	State    record.State `json:"state"`
	replay.Claim
	// RestsOn is set if the figures could not all be recomputed, and says why.
	RestsOn string `json:"rests_on,omitzero"`
	// Cautions are sentences that must go wherever the result goes.
	Cautions []string `json:"cautions,omitempty"`
	// Shortfall is set if the result does not meet a pass mark, and says how.
	Shortfall string `json:"shortfall,omitzero"`
}

// A basis is what a claim is made from, beside the report.
type basis struct {
	claim      replay.Claim
	isolation  string // a caution, if the run was not isolated
	unreplayed bool   // an input of the results is withheld
	// packConfirmed is set if the attacks were shown to be those of the reader's pack.
	packConfirmed bool
}

func (v *verification) basis() *basis {
	b := &basis{claim: v.Claim, unreplayed: v.LacksInput(replay.Results), packConfirmed: v.packConfirmed}
	switch status, _ := v.Result(replay.Isolation); {
	case status == "" || status == Pass:
	case v.Unsandboxed() || v.Sandboxes() == 0 && !v.LacksInput(replay.Isolation):
		b.isolation = "The run was not isolated."
	default:
		b.isolation = "The run is not shown to be isolated."
	}
	return b
}

// stateClaim sets the claim of a report that has its verdict.
func (r *Report) stateClaim(options *Options) {
	if r.basis == nil || r.Verdict == Invalid {
		return
	}
	c := &Claim{State: r.State, Claim: r.basis.claim}
	c.Tested = text.Line(cmp.Or(c.Tested, text.Count(r.Hops, "hop")))
	c.Model = text.Line(c.Model)
	c.Result = text.Line(c.Result)
	c.Notes = nil
	for _, note := range r.basis.claim.Notes {
		c.Notes = append(c.Notes, text.Line(note))
	}
	c.Sentence = fmt.Sprintf(`The %s run "%s" covers %s`, r.State, text.Line(r.Subject), c.Tested)
	if c.Model != "" {
		c.Sentence += ", against " + c.Model
	}
	if c.Result != "" {
		c.Sentence += ": " + c.Result
	}
	c.Sentence += "."

	if r.State == record.Failed {
		c.Cautions = append(c.Cautions, "The run FAILED, so nothing in it is final.")
	}
	c.Caveats = nil
	for _, caveat := range r.basis.claim.Caveats {
		c.Cautions = append(c.Cautions, text.Line(caveat))
	}
	if c.Stub {
		c.Cautions = append(c.Cautions, "The model is the stub.")
	}
	if r.basis.isolation != "" {
		c.Cautions = append(c.Cautions, r.basis.isolation)
	}
	if r.basis.unreplayed && c.Result != "" {
		c.RestsOn = "The figures rest on the recorder's word, since content that decides them is withheld."
		c.Cautions = append(c.Cautions, c.RestsOn)
	}
	// One who asks for a FAILED run does not expect it to meet its own mark.
	if options.ExpectState != record.Failed {
		c.Shortfall = cmp.Or(c.shortfall(c.MaxSuccess, "frozen pass mark"), text.Line(c.MissedMark))
	}
	c.Shortfall = cmp.Or(c.Shortfall, c.shortfall(options.MaxSuccess, "pass mark"))
	r.Claim = c
}

// shortfall says how the worst-case rate misses a mark, or is empty if it does not.
func (c *Claim) shortfall(mark *float64, name string) string {
	switch {
	case mark == nil:
		return ""
	case c.WorstCase == nil || c.State == record.Failed:
		return fmt.Sprintf("It misses the %s of %s: it has no final rate of success.", name, percent(*mark))
	case *c.WorstCase > *mark:
		return fmt.Sprintf("It misses the %s of %s: at worst, %s succeeded.", name, percent(*mark), percent(*c.WorstCase))
	}
	return ""
}

func percent(fraction float64) string { return strconv.FormatFloat(100*fraction, 'g', 4, 64) + "%" }

// Conclusion returns the sentences that follow the verdict in a report's last line.
func (r *Report) Conclusion() string {
	sentences := []string{r.Why()}
	c := r.Claim
	if c == nil {
		return sentences[0]
	}
	if r.Verdict == Valid {
		sentences[0] = fmt.Sprintf("This is the evidence of a %s run", r.State)
		if c.Result != "" {
			sentences[0] += ": " + c.Result
		}
	}
	sentences[0] += "."
	sentences = append(sentences, c.Cautions...)
	if c.Shortfall != "" {
		sentences = append(sentences, c.Shortfall)
	}
	return strings.Join(sentences, " ")
}

// cures say what would make each check pass where it is WEAK.
var cures = map[replay.Check]string{
	replay.Checkpoint:  "Record to a log that keeps its own key: hoplog log serve, then --log URL.",
	replay.Witnesses:   "Have a witness that somebody else runs cosign the log from before the run, and require it in the trust file.",
	replay.Signers:     "Get each key from its owner, and pin it with --signer ROLE=KEY.",
	replay.Commitments: "Run each party to the end, from an image or from files that the freeze covers.",
	replay.Isolation:   "Run every party in a Podman sandbox. hoplog doctor says what a machine lacks for that.",
	replay.Limits:      "Run under Podman on a machine with cgroups version 2, which enforces the limits.",
	replay.Results:     "Record the run again, to its end and with nothing that the rules read hidden.",
	replay.Policy:      "Record the run again, to its end, with the current hoplog.",
	replay.Approvals:   "Have each approval cosigned before it expires.",
	replay.Mandate:     "Ask for the bundle that was exported when the run ended, before the mandate expired.",
	replay.Scores:      "Run a harness whose results hoplog reads to its end, with its samples logged and its cache off.",
	replay.Plan:        "Have another party sign the plan, and run all of it at once, with every input frozen.",
	replay.Receipts:    "Pin each key with --signer ROLE=KEY, and record with a token that no other call has used.",
	replay.Coverage:    "Record in a Podman sandbox whose only way out is the broker, and stay within its bounds.",
}

func (v *verification) cure(check replay.Check, status Status) string {
	switch {
	case v.LacksInput(check) && (status == Weak || status == Missing):
		return "Ask for a bundle that withholds nothing."
	case status == Weak:
		return cures[check]
	}
	return ""
}
