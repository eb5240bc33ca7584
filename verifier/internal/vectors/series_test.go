package vectors

import (
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
	"example.com/hoplog/verifier/rules"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// Places in a series, of the run that a vector holds.
var (
	firstPart  = rules.Place{Series: record.Hash{1}, Token: "bot", Session: "s", Number: 1, Part: 1}
	secondPart = rules.Place{
		Series: record.Hash{1}, Token: "bot", Session: "s", Number: 2, Part: 2, Previous: record.RunID{2},
	}
)

// member adds a vector of an agent's run that has this place in a series.
func (v *set) member(name, why, want string, place rules.Place, play func(*agentScene)) {
	v.agent(name, why, want, func(a *agentScene) {
		a.frozen[rules.ContentSeries] = place
		a.beginV2(agentrules.Coverage{Programs: true})
		play(a)
	})
}

func (a *agentScene) cite(head record.Hash) {
	a.Add(forge.Hop{To: "log", Kind: rules.KindCitation, Content: forge.Content{rules.ContentHead: head}})
}

// chatCharge is what a call of the model takes from the rate of one a minute.
func chatCharge(turn uint64) policy.Entry {
	return policy.Entry{Turn: turn, Kind: policy.EntryCharge,
		Charges: []policy.Charge{{Rule: "chat", Seconds: 60}}}
}

// charged records a call of the model, a minute after the last, with its entry in the series' account.
func (a *agentScene) charged(entry policy.Entry) {
	a.Now = a.Now.Add(time.Minute)
	content := forge.Content{agentrules.ContentAccount: entry}
	if entry.Kind == policy.EntryDenial {
		a.request(agentChat, policy.Deny, "chat", content)
		return
	}
	a.result(a.request(agentChat, policy.Allow, "chat", content).Seq,
		`{"object":"response","status":"completed","output":[]}`)
}

func seriesMembers(v *set) {
	const fails = "INVALID series=FAIL"
	nothing := func(*agentScene) {}
	v.member("first-part", "The first run of a series, whose account has every turn.", "VALID series=PASS",
		firstPart,
		func(a *agentScene) {
			a.charged(chatCharge(1))
			a.charged(chatCharge(2))
		})
	v.member("later-part", "A run that cites the one before, which is not given.", "VALID series=WEAK",
		secondPart,
		func(a *agentScene) { a.cite(record.Hash{3}) })
	v.member("uncited", "A later run was sealed without citing the head before it.",
		"INCOMPLETE series=MISSING",
		secondPart, nothing)
	v.member("failed-uncited", "A later run failed before it could cite.", "VALID series=WEAK", secondPart,
		func(a *agentScene) { a.Fail("killed") })
	v.member("cited-twice", "A run cites two heads.", fails, secondPart, func(a *agentScene) {
		a.cite(record.Hash{3})
		a.cite(record.Hash{4})
	})
	v.member("first-part-cites", "A first run cites a head.", fails, firstPart,
		func(a *agentScene) { a.cite(record.Hash{3}) })
	orphan := secondPart
	orphan.Previous = record.RunID{}
	v.member("no-previous", "A later run names none before it.", fails, orphan, nothing)
	v.member("place-withheld", "The run's place is withheld.", "INCOMPLETE series=MISSING", firstPart,
		func(a *agentScene) { a.Withhold(record.KindFreeze, rules.ContentSeries) })

	v.member("uncharged", "A call under a limit is left out of the account.", fails, firstPart,
		func(a *agentScene) { a.chat(`{"object":"response","status":"completed","output":[]}`) })
	v.member("undercharged", "A call is charged to a shorter window than its rule's.", fails, firstPart,
		func(a *agentScene) {
			entry := chatCharge(1)
			entry.Charges[0].Seconds = 1
			a.charged(entry)
		})
	v.member("turn-twice", "Two calls take one turn of the account.", fails, firstPart, func(a *agentScene) {
		a.charged(chatCharge(1))
		a.charged(chatCharge(1))
	})
	denial := func(turn uint64) policy.Entry {
		entry := chatCharge(turn)
		entry.Kind = policy.EntryDenial
		entry.DeniedBy = "chat"
		return entry
	}
	v.member("denied-with-room", "A call is denied for the series' limit, which had room.", fails, firstPart,
		func(a *agentScene) { a.charged(denial(1)) })
	v.member("denied-for-other-runs", "A call is denied for what runs that are not given have used.",
		"VALID series=WEAK", firstPart, func(a *agentScene) { a.charged(denial(2)) })
	v.v2("charged-alone", "A run that is in no series charges one.", fails, "",
		func(a *agentScene) { a.charged(chatCharge(1)) })
	v.add("events", "The first run of a stream that rotates.", "VALID series=PASS", func(s *scene) {
		s.Open(record.Setting{})
		s.Freeze(rules.Events3, forge.Content{rules.ContentSeries: firstPart})
		s.Start()
		s.event(`{"n":1}`)
		s.Add(forge.Hop{From: "source", Kind: rules.KindEvent, Content: forge.Content{rules.ContentText: "n=2"}})
		s.Seal()
	})
}
