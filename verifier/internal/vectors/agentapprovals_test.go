package vectors

import (
	"time"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

func agentApprovals(v *set) {
	const fails = "INVALID approvals=FAIL"
	v.gated("approvals-out-of-order",
		"Three wait: the third is granted, the first denied, the second gets its two grants.",
		"VALID approvals=PASS policy=PASS", func(a *agentScene) {
			first, second, third := a.ask(6000), a.ask(30000), a.ask(6000)
			a.send(third.Seq, a.grant(third, 1))
			a.answer(first.Seq, must(first.Sign(a.approvers[0], false)))
			a.settle(first.Seq, policy.Deny, nil)
			a.grant(second, 0)
			a.send(second.Seq, a.grant(second, 1))
		})
	v.gated("approval-skipped", "An action that must wait is recorded as allowed.", fails+" policy=FAIL",
		func(a *agentScene) { a.allow(a.payment(6000), "pay") })
	v.gated("approval-not-awaited", "A waiting action has a result, and was never settled.",
		"INVALID policy=FAIL approvals=MISSING",
		func(a *agentScene) { a.result(a.ask(6000).Seq, "{}") })
	for _, c := range []struct {
		name, why string
		change    func(*agentrules.Statement)
	}{
		{"other-run", "The approver signed for another run.", func(s *agentrules.Statement) { s.Run[0]++ }},
		{"other-log", "The approver signed for another log.", func(s *agentrules.Statement) { s.Origin += "2" }},
		{"other-request", "The approver signed for another body.", func(s *agentrules.Statement) { s.Body[0]++ }},
		{"other-text", "The approver was shown other words.", func(s *agentrules.Statement) { s.Shown[0]++ }},
		{"other-expiry", "The approval lasts longer than the policy lets it.",
			func(s *agentrules.Statement) { s.Expires++ }},
	} {
		v.gated("approval-"+c.name, c.why, fails, func(a *agentScene) {
			s := a.ask(6000)
			c.change(&s)
			a.send(s.Seq, a.grant(s, 0))
		})
	}
	for _, c := range []struct {
		name, why string
		cents     int
		play      func(*agentScene, agentrules.Statement)
	}{
		{"absent", "It went ahead with no approval at all.", 6000,
			func(a *agentScene, s agentrules.Statement) { a.settle(s.Seq, policy.Allow, nil) }},
		{"forged", "The recorder signed in the approver's name.", 6000,
			func(a *agentScene, s agentrules.Statement) {
				a.send(s.Seq,
					a.answer(s.Seq, s.Signed(a.approvers[0].VKey(), true, must(s.Sign(a.Recorder, true)).Signature)))
			}},
		{"by-a-stranger", "The policy does not list the key.", 6000, func(a *agentScene, s agentrules.Statement) {
			a.send(s.Seq, a.answer(s.Seq, must(s.Sign(a.Key("first"), true))))
		}},
		{"replayed", "One approval is used for a second action.", 6000,
			func(a *agentScene, s agentrules.Statement) {
				a.send(s.Seq, a.grant(s, 0))
				next := a.ask(6000).Seq
				a.send(next, a.answer(next, must(s.Sign(a.approvers[0], true))))
			}},
		{"used-twice", "One action is let go twice.", 6000, func(a *agentScene, s agentrules.Statement) {
			hop := a.grant(s, 0)
			a.send(s.Seq, hop)
			a.send(s.Seq, hop)
		}},
		{"late", "It was signed after it expired.", 6000, func(a *agentScene, s agentrules.Statement) {
			a.Now = s.Expiry()
			a.send(s.Seq, a.grant(s, 0))
		}},
		{"expired", "It expired before the action left.", 6000, func(a *agentScene, s agentrules.Statement) {
			hop := a.grant(s, 0)
			a.Now = s.Expiry()
			a.send(s.Seq, hop)
		}},
		{"denied", "The approver denied it, and it went ahead.", 6000, func(a *agentScene, s agentrules.Statement) {
			a.send(s.Seq, a.answer(s.Seq, must(s.Sign(a.approvers[0], false))))
		}},
		{"denial-relabelled", "A denial's hop reads as a grant.", 6000,
			func(a *agentScene, s agentrules.Statement) {
				a.EditBody = func(b *record.Body) { b.Decision = string(agentrules.Grant) }
				a.answer(s.Seq, must(s.Sign(a.approvers[0], false)))
				a.settle(s.Seq, policy.Deny, nil)
			}},
		{"not-logged-first", "The action left before its approval was in a checkpoint.", 6000,
			func(a *agentScene, s agentrules.Statement) {
				a.grant(s, 0)
				a.settle(s.Seq, policy.Allow, nil)
			}},
		{"short-of-quorum", "One grant, where two are needed.", 30000,
			func(a *agentScene, s agentrules.Statement) { a.send(s.Seq, a.grant(s, 0)) }},
		{"counted-twice", "One approver stands for two.", 30000, func(a *agentScene, s agentrules.Statement) {
			a.grant(s, 0)
			a.send(s.Seq, a.grant(s, 0))
		}},
		{"last-not-logged-first", "The checkpoint is cited for the first of two approvals.", 30000,
			func(a *agentScene, s agentrules.Statement) {
				awaited := a.Await(a.grant(s, 0))
				a.grant(s, 1)
				a.settle(s.Seq, policy.Allow, awaited)
			}},
	} {
		v.gated("approval-"+c.name, c.why, fails, func(a *agentScene) { c.play(a, a.ask(c.cents)) })
	}
}

func agentMandates(v *set) {
	for _, c := range []struct {
		name, why string
		play      func(*agentScene)
	}{
		{"other-action", "The policy allows a model call, and the mandate does not.",
			func(a *agentScene) { a.allow(agentChat, "chat") }},
		{"past-the-budget", "Payments add up to more than the mandate's budget.", func(a *agentScene) {
			a.approved()
			a.allow(a.payment(4001), "pay")
		}},
		{"expired", "A payment after the mandate ended.", func(a *agentScene) {
			a.Now = a.Now.Add(time.Hour)
			a.allow(a.payment(1), "pay")
		}},
		{"expired-while-waiting", "The approval holds, but the mandate has ended.", func(a *agentScene) {
			a.Now = a.Now.Add(time.Hour - time.Second)
			s := a.ask(6000)
			a.Now = a.Now.Add(time.Second)
			a.send(s.Seq, a.grant(s, 0))
		}},
	} {
		v.agent("mandate-"+c.name, c.why, "INVALID mandate=FAIL", func(a *agentScene) {
			a.mandate()
			a.begin()
			c.play(a)
		})
	}
	v.agent("mandate-edited", "The recorder raised the budget.", "INVALID mandate=FAIL", func(a *agentScene) {
		a.frozen[agentrules.ContentMandate] = replaceOnce(a.mandate(), `"max":10000`, `"max":90000`)
		a.begin()
	})
	v.agent("mandate-other-log", "The mandate was signed for another log.", "INVALID mandate=FAIL",
		func(a *agentScene) {
			a.mandate(func(t *agentrules.MandateTerms) { t.Origin += "2" })
			a.begin()
		})
}
