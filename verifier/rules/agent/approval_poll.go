package agentrules

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
)

// A Poll counts the answers to one action. It needs every quorum's grants, and
// a single denial ends it.
type Poll struct {
	Statement Statement
	Quorums   []policy.Quorum
	Granted   []string // verifier keys
	DeniedBy  string
}

// Add counts an approval that arrived at a time, or says why it is void.
func (p *Poll) Add(a Approval, now time.Time) error {
	want, got := p.Statement, a.Statement
	name := record.KeyName(a.Approver)
	switch {
	case got.Origin != want.Origin || got.Run != want.Run:
		return errors.New("the approval is for another run or log")
	case got.Seq != want.Seq:
		return fmt.Errorf("the approval is for action %d, not %d", got.Seq, want.Seq)
	case got != want:
		return errors.New("the approval covers another request, text or expiry")
	case a.Answer != Grant && a.Answer != Deny:
		return errors.New("an approval's answer is grant or deny")
	case !slices.ContainsFunc(p.Quorums, func(q policy.Quorum) bool { return slices.Contains(q.Keys, a.Approver) }):
		return fmt.Errorf("the policy does not list this key (%.128s) as an approver of the action", name)
	case slices.Contains(p.Granted, a.Approver):
		return fmt.Errorf("%s has already granted the action", name)
	case p.DeniedBy != "" || p.Lacking() == 0:
		return errors.New("the action has already been answered")
	case !now.Before(want.Expiry()):
		return fmt.Errorf("the approval expired at %s", want.Expiry().Format(time.RFC3339))
	}
	if err := record.Verify(a.Approver, want.scope(), want.payload(a.Answer), a.Signature); err != nil {
		return err
	}
	if a.Answer == Deny {
		p.DeniedBy = a.Approver
	} else {
		p.Granted = append(p.Granted, a.Approver)
	}
	return nil
}

// Lacking returns how many grants the neediest quorum still lacks.
func (p *Poll) Lacking() int {
	if len(p.Quorums) == 0 {
		return 1 // nobody can grant it
	}
	lacking := 0
	for _, q := range p.Quorums {
		need := q.Need
		for _, key := range p.Granted {
			if slices.Contains(q.Keys, key) {
				need--
			}
		}
		lacking = max(lacking, need)
	}
	return lacking
}

// Grants returns nil if the action may be sent at this time, and else why not.
func (p *Poll) Grants(now time.Time) error {
	switch {
	case p.DeniedBy != "":
		return fmt.Errorf("the approver %s denied it", record.KeyName(p.DeniedBy))
	case p.Lacking() > 0:
		return fmt.Errorf("it lacks %d of the approvals that it needs", p.Lacking())
	case !now.Before(p.Statement.Expiry()):
		return fmt.Errorf("its approval expired at %s", p.Statement.Expiry().Format(time.RFC3339))
	}
	return nil
}
