package record_test

import (
	"strings"
	"testing"

	"example.com/hoplog/log/record"
)

func TestTheLongestPlannedSubjectFitsItsLeaf(t *testing.T) {
	tag := record.PlanTag{ID: strings.Repeat("f", 32), Attempts: record.MaxAttempts}
	subject := strings.Repeat("s", record.MaxPlannedSubject)
	got, gotTag := record.CutPlanTag(tag.On(subject))
	if err := record.CheckSubject(tag.On(subject)); err != nil || got != subject || gotTag != tag {
		t.Errorf("got %q, %v, %v", got, gotTag, err)
	}
}

// A tag has one spelling, so that the verifier and the auditor agree on which runs count.
func FuzzCutPlanTag(f *testing.F) {
	id := strings.Repeat("0a", 16)
	for _, tag := range []string{id + " x1", id + " x01", id + " x0", strings.ToUpper(id) + " x1"} {
		f.Add("a subject [plan " + tag + "]")
	}
	f.Fuzz(func(t *testing.T, whole string) {
		subject, tag := record.CutPlanTag(whole)
		if tag != (record.PlanTag{}) {
			subject = tag.On(subject)
		}
		if subject != whole || tag.ID != "" && tag.Attempts < 1 {
			t.Errorf("%q reads as %q, with %v", whole, subject, tag)
		}
	})
}
