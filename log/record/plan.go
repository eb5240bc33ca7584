package record

import (
	"fmt"
	"regexp"
	"strconv"
)

// ContentPlan is optional content of the open hop: the signed plan that the run is an attempt at.
const ContentPlan = "plan"

const (
	// MaxAttempts bounds the runs that one plan allows.
	MaxAttempts = 9999
	// MaxPlannedSubject leaves a subject room for a [PlanTag], in bytes.
	MaxPlannedSubject = 150
)

// A PlanTag ends the subject in the open leaf of a run under a signed plan. It is all
// that the log reveals of the plan, and all that an auditor needs to count its attempts.
type PlanTag struct {
	// ID is 32 hex digits: the start of the SHA-256 of the plan's terms.
	ID string `json:"id"`
	// Attempts is how many runs the plan allows.
	Attempts int `json:"attempts"`
}

var taggedSubject = regexp.MustCompile(`^(.+) \[plan ([0-9a-f]{32}) x([1-9][0-9]{0,3})\]$`)

// On returns a subject with the tag at its end.
func (t PlanTag) On(subject string) string {
	return fmt.Sprintf("%s [plan %s x%d]", subject, t.ID, t.Attempts)
}

// CutPlanTag splits the subject of an open leaf. The tag is zero if it has none.
func CutPlanTag(subject string) (string, PlanTag) {
	match := taggedSubject.FindStringSubmatch(subject)
	if match == nil {
		return subject, PlanTag{}
	}
	attempts, _ := strconv.Atoi(match[3]) // it has at most four digits
	return match[1], PlanTag{ID: match[2], Attempts: attempts}
}
