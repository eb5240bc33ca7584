package vectors

import (
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// pin sets the reader's pins, from words such as "reviewer=auditor" that name keys.
func (s *scene) pin(words string, keys map[string]*record.Key) {
	keys["recorder"] = s.Recorder
	keys["reviewer"] = s.Reviewer
	keys["auditor"] = s.Key("auditor")
	for word := range strings.FieldsSeq(words) {
		at := strings.Index(word, "=") + 1
		s.options.Signers = append(s.options.Signers, word[:at]+keys[word[at:]].VKey())
	}
}

const (
	signersPass    = "VALID signers=PASS"
	signersWeak    = "VALID signers=WEAK"
	signersMissing = "INCOMPLETE signers=MISSING"
	signersFail    = "INVALID signers=FAIL"
)

// roles are about who may sign as what.
func roles(v *set) {
	add := func(name, why, want, pins string, play func(*scene)) {
		v.add(name, why, want, func(s *scene) {
			play(s)
			s.pin(pins, map[string]*record.Key{})
		})
	}
	released := (*scene).released
	sealed := func(s *scene) { s.play(hopOpen, hopTerminal) }
	selfReleased := func(s *scene) {
		s.Reviewer = s.Recorder
		s.released()
	}
	const both = "recorder=recorder reviewer=reviewer"
	add("pinned", "Each key is pinned in its role.", signersPass, both, released)
	add("mixed", "One pin has a role, and one is bare.", signersPass, "recorder reviewer=reviewer", released)
	add("swapped", "Each key is pinned in the other's role.", signersFail, "reviewer=recorder recorder=reviewer", released)
	add("bare-beside-role", "A bare pin does not soften one with a role.", signersFail,
		"recorder reviewer reviewer=auditor", released)
	add("unreleased", "The pinned reviewer has released nothing.", signersMissing, both, sealed)
	add("no-approval-needed", "A pinned approver need not have been asked.", signersPass,
		both+" approver=auditor", released)
	add("no-mandate", "A mandate's key is pinned, and the run has none.", signersMissing,
		both+" mandate=auditor", released)
	add("self-released", "The recorder releases its own run, and the pinned auditor signed nothing.", signersFail,
		"recorder auditor", selfReleased)
	add("self-released-role", "The same, with the auditor pinned as the reviewer.", signersFail,
		"recorder reviewer=auditor", selfReleased)
	add("self-released-alone", "A pin of the recorder does not vouch for its release.", signersWeak,
		"recorder", selfReleased)
	add("self-released-accepted", "The reader pins one key in both roles.", signersPass, both, selfReleased)
	namedReviewers(v)
	agentRoles(v)
}

func namedReviewers(v *set) {
	add := func(name, why, want string, change func(*scene)) {
		v.add("named-"+name, why, want, func(s *scene) {
			s.OpenWith(forge.Content{record.ContentSetting: record.Setting{}, record.ContentReviewer: s.Reviewer.VKey()})
			change(s)
			s.play(hopFreeze, hopRelease)
			s.pin("recorder reviewer", map[string]*record.Key{})
		})
	}
	add("honest", "The reviewer that the run names releases it.", signersPass, func(*scene) {})
	add("other", "Another key releases the run, though a pinned one.", signersFail,
		func(s *scene) { s.Reviewer = s.Key("reviewer") })
	add("withheld", "Withholding the name does not excuse that.", signersMissing, func(s *scene) {
		s.Reviewer = s.Key("reviewer")
		s.Withhold(record.KindOpen, record.ContentReviewer)
		s.options.AllowWithheld = true
	})
}

func agentRoles(v *set) {
	add := func(name, why, want, pins string, prepare func(*agentScene)) {
		v.agent(name, why, want, func(a *agentScene) {
			prepare(a)
			a.mandate()
			a.begin()
			a.approved()
			if a.options.AllowWithheld {
				a.Withhold(record.KindApproval, agentrules.ContentApproval)
			}
			a.pin(pins, map[string]*record.Key{"approver": a.approvers[0], "owner": a.owner})
		})
	}
	honest := func(*agentScene) {}
	oneKey := func(a *agentScene) { a.owner = a.approvers[0] }
	add("agent-pinned", "Recorder, mandate and approver are pinned in their roles.", signersPass,
		"recorder=recorder mandate=owner approver=approver approver=auditor", honest)
	add("other-approver", "The key that approves is pinned only for the mandate.", signersFail,
		"recorder mandate=owner approver=auditor", oneKey)
	add("owner-approves", "One person gives the mandate and approves.", signersPass, "recorder owner", oneKey)
	add("owner-approves-for-auditor", "The same, while a pinned auditor signed nothing.", signersFail,
		"recorder owner auditor", oneKey)
	add("self-approved", "The recorder approves, and the pinned auditor signed nothing.", signersFail,
		"recorder owner auditor", func(a *agentScene) { a.approvers[0] = a.Recorder })
	add("self-mandated", "The recorder signs the mandate, and the pinned auditor signed nothing.", signersFail,
		"recorder approver auditor", func(a *agentScene) { a.owner = a.Recorder })
	add("stranger-withheld", "A stranger's approval is withheld, from a reader who allows that.", signersMissing,
		"recorder owner auditor", func(a *agentScene) { a.options.AllowWithheld = true })
}
