package audit

import (
	"fmt"
	"io"
	"slices"

	"example.com/hoplog/log/audit/internal/ledger"
	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// TooManyAttempts is the fault of a plan under which more runs were opened than it allows.
const TooManyAttempts ledger.Kind = "too-many-attempts"

// A Plan is a signed plan as the log knows it, with every run that was opened
// under it, whatever its subject, its recorder and its ending.
type Plan struct {
	record.PlanTag `json:",embed"`
	Runs           []Run `json:"runs"` // in the order in which they were opened
}

// countPlans fills in the plans, and their faults. With a bundle, only its own plan bears on the verdict.
func (r *Report) countPlans() {
	place := map[record.PlanTag]int{}
	for _, run := range r.Runs {
		if run.Plan == (record.PlanTag{}) {
			continue
		}
		i, known := place[run.Plan]
		if !known {
			i = len(r.Plans)
			place[run.Plan] = i
			r.Plans = append(r.Plans, Plan{PlanTag: run.Plan})
		}
		r.Plans[i].Runs = append(r.Plans[i].Runs, run)
	}
	for _, plan := range r.Plans {
		switch {
		case len(plan.Runs) <= plan.Attempts:
		case r.Attempt == nil || r.Attempt.Run.Plan == plan.PlanTag:
			r.Faults = append(r.Faults, plan.fault())
		default:
			r.OtherFaults = append(r.OtherFaults, plan.fault())
		}
	}
}

func (p Plan) fault() Fault {
	extra := p.Runs[p.Attempts:]
	return Fault{
		Kind: TooManyAttempts, Blame: ledger.BlameRecorder, Run: extra[0].ID, Index: extra[0].First,
		RecorderID: record.NewKeyID(extra[0].Recorder).String(), Count: uint64(len(extra)),
		Detail: fmt.Sprintf("the plan %s allows %s, and %d were opened: %d too many",
			p.ID, text.Count(p.Attempts, "attempt"), len(p.Runs), len(extra)),
	}
}

// writePlans writes the attempts at each plan that a listed run is under.
func (r *Report) writePlans(w io.Writer) {
	listed := map[record.PlanTag]bool{}
	for _, run := range r.Runs {
		listed[run.Plan] = true
	}
	for _, plan := range r.Plans {
		if !listed[plan.PlanTag] {
			continue
		}
		fmt.Fprintf(w, "\nThe plan %s allows %s, and has %d.", plan.ID,
			text.Count(plan.Attempts, "attempt"), len(plan.Runs))
		if r.Attempt != nil && r.Attempt.Run.Plan == plan.PlanTag {
			fmt.Fprintf(w, " The bundle's run is number %d.", slices.Index(plan.Runs, r.Attempt.Run)+1)
		}
		fmt.Fprintln(w)
		writeTable(w, plan.Runs, text.Line)
	}
}
