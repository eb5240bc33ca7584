package vectors

import (
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/internal/forge"
	"example.com/hoplog/verifier/rules/policy"
)

const year = 365 * 24 * time.Hour

// witnessedAt requires one witness, whose clock is ahead of the recorder's by an offset.
func (s *scene) witnessedAt(offset time.Duration) *forge.Witness {
	w := s.Witness("w.example")
	w.Clock = func() time.Time { return s.Now.Add(offset) }
	s.trust = s.witnessedBy(w) + "quorum w0\n"
	return w
}

// stopClock keeps a witness's clock where it is, while the recorder's goes on.
func stopClock(w *forge.Witness) {
	now := w.Clock()
	w.Clock = func() time.Time { return now }
}

const (
	timesPass = "VALID witnesses=PASS"
	timesWeak = "VALID witnesses=WEAK"
	timesFail = "INVALID witnesses=FAIL"
)

// times hold the recorder's clock against the witnesses'.
func times(v *set) {
	for _, c := range []struct {
		name, why, want string
		offset          time.Duration
	}{
		{"honest", "The clocks agree.", timesPass, 0},
		{"slow", "The recorder's clock is behind, within the skew.", timesPass, trust.MaxSkew - 2*time.Second},
		{"fast", "The recorder's clock is ahead, within the skew.", timesPass, -trust.MaxSkew + 2*time.Second},
		{"backdated", "Hops are dated before the cosignature that they follow.", timesFail, trust.MaxSkew + 2*time.Second},
		{"postdated", "Hops are dated after the cosignature that covers them.", timesFail, -trust.MaxSkew - 2*time.Second},
		{"future", "A cosignature from the reader's future does not count.", "INCOMPLETE witnesses=MISSING", 200 * year},
	} {
		v.add(c.name, c.why, c.want, func(s *scene) {
			s.witnessedAt(c.offset)
			s.released()
		})
	}
	v.add("exported-later", "The last checkpoint may be cosigned long after the run.", timesPass, func(s *scene) {
		s.witnessedAt(0)
		s.released()
		s.Now = s.Now.Add(30 * 24 * time.Hour)
	})
	v.add("postdated-exported-later", "A late last checkpoint does not excuse dates after an earlier one.", timesFail,
		func(s *scene) {
			s.witnessedAt(0)
			s.releasedWith(hopLast, func() { s.EditBody = func(b *record.Body) { b.Time = b.Time.Add(time.Hour) } })
			s.Now = s.Now.Add(24 * time.Hour)
		})
	v.add("release-postdated", "The release is dated after the last cosignature.", timesFail, func(s *scene) {
		s.witnessedAt(0)
		s.releasedWith(hopRelease, func() { s.EditBody = func(b *record.Body) { b.Time = b.Time.Add(time.Hour) } })
	})
	v.add("stretched", "Three minutes pass for the recorder, and none for the witness.", timesWeak, func(s *scene) {
		stopClock(s.witnessedAt(0))
		s.releasedWith(hopLast, func() { s.Now = s.Now.Add(3 * time.Minute) })
	})
	v.add("undated", "The witness gives no date.", timesWeak, func(s *scene) {
		s.witnessedAt(0).Clock = func() time.Time { return time.Unix(0, 0) }
		s.released()
	})
	v.add("one-wrong-clock", "One witness of three is a year behind, and two make the quorum.", timesPass, func(s *scene) {
		wrong := s.Witness("c.example")
		wrong.Clock = func() time.Time { return s.Now.Add(-year) }
		s.trust = s.witnessedBy(s.LiveWitness("a.example"), s.LiveWitness("b.example"), wrong) +
			"group g 2 w0 w1 w2\nquorum g\n"
		s.released()
	})
	lateWitnesses(v)
	agentTimes(v)
}

// lateWitnesses leave the cosignature off one checkpoint that the run waited for.
func lateWitnesses(v *set) {
	for _, moment := range []struct {
		name string
		next int
	}{{"open", hopFreeze}, {"freeze", hopStart}, {"terminal", hopRelease}} {
		v.add(moment.name+"-unwitnessed", "One checkpoint that the run waited for lacks the quorum.", timesWeak,
			func(s *scene) {
				w := s.witnessedAt(0)
				s.play(hopOpen, moment.next-1)
				s.Log.Cosigners = nil
				s.play(moment.next, moment.next)
				s.witnessedBy(w)
				s.play(moment.next+1, hopRelease)
			})
	}
	v.add("local-in-time", "Only a local witness cosigned in time.", timesWeak, func(s *scene) {
		local, remote := s.LiveWitness("localhost/w"), s.LiveWitness("w.example")
		s.witnessedBy(local)
		s.released()
		s.witnessedBy(remote)
		s.trust = s.pinning(local, remote) + "group g any w0 w1\nquorum g\n"
	})
}

func agentTimes(v *set) {
	// add is [set.agent] with a witness from the first hop on.
	add := func(name, why, want string, prepare func(*scene), play func(*agentScene)) {
		v.add(name, why, want, func(s *scene) {
			prepare(s)
			s.Open(record.Setting{})
			a := &agentScene{scene: s, frozen: forge.Content{}, owner: s.Key("owner")}
			a.approvers = [2]*record.Key{s.Key("first"), s.Key("second")}
			play(a)
			s.Seal()
		})
	}
	pay := func(a *agentScene) {
		a.mandate()
		a.begin()
		a.approved()
	}
	add("agent-honest", "A mandate and an approval are used in time.", timesPass+" mandate=PASS approvals=PASS",
		func(s *scene) { s.witnessedAt(0) }, pay)
	add("agent-backdated", "A mandate and an approval expired six years before their cosignatures.",
		timesFail+" approvals=FAIL mandate=FAIL",
		func(s *scene) {
			stopClock(s.witnessedAt(0))
			s.Now = s.Now.Add(-6 * year)
		}, pay)
	add("agent-mandate-unbounded", "The first cosignature after an action comes when its mandate has long expired.",
		timesPass+" mandate=WEAK approvals=PASS", func(s *scene) { s.witnessedAt(0) },
		func(a *agentScene) {
			pay(a)
			a.allow(a.payment(100), "pay")
			a.Now = a.Now.Add(24 * time.Hour)
		})
	add("agent-rate-postdated", "Calls keep to one a minute, by dates after the cosignature that covers them.", timesFail,
		func(s *scene) { stopClock(s.witnessedAt(0)) },
		func(a *agentScene) {
			a.begin()
			chat := policy.Request{
				Route: policy.RouteModel, Method: "POST", URL: agentModel + "/chat/completions", Body: []byte(`{"model":"m"}`),
			}
			for range 10 {
				a.Now = a.Now.Add(61 * time.Second)
				a.allow(chat, "chat")
			}
		})
}
