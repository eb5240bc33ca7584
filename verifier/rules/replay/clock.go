package replay

import (
	"slices"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
)

// maxDrift is how much longer a stretch of a run may take by the recorder's
// clock than by the witnesses'. Cosignatures are dated in whole seconds.
const maxDrift = 10 * time.Second

// A clock holds the recorder's times against the dates of cosignatures. A hop
// was made after each checkpoint cited so far, and before each that holds it.
type clock struct {
	notBefore time.Time // the latest cosignature cited so far
	// ahead is the most by which a hop is dated after a cosignature that covers
	// it. slack is the least by which one is dated after a cosignature that it follows.
	ahead, slack *time.Duration
	expiries     []expiry // those whose hop no cosignature covers yet
}

type expiry struct {
	check Check
	seq   uint64
	at    time.Time
	what  string
}

// A Moment is the latest time that any hop up to hop Seq has.
type Moment struct {
	Seq  uint64
	Time time.Time
}

// WitnessedAfter says that the hops from now on follow a cosignature of this date.
func (l *Ledger) WitnessedAfter(cosigned time.Time) {
	if cosigned.After(l.clock.notBefore) {
		l.clock.notBefore = cosigned
	}
}

// CheckTime holds a hop's time against the cosignatures before it.
func (l *Ledger) CheckTime(hop *record.Hop) {
	c := &l.clock
	if c.notBefore.IsZero() {
		return
	}
	slack := hop.Body.Time.Sub(c.notBefore)
	if slack < -trust.MaxSkew {
		l.Fail(Witnesses, "hop %d is dated %s, but follows a cosignature of %s",
			hop.Leaf.Seq, date(hop.Body.Time), date(c.notBefore))
	}
	// A release is dated by the reviewer's clock, which has an offset of its own.
	if hop.Leaf.Class != record.ClassRelease && (c.slack == nil || slack < *c.slack) {
		c.slack = new(slack)
	}
}

// WitnessedBefore says that a cosignature of this date covers the hops up to a moment.
func (l *Ledger) WitnessedBefore(covered Moment, cosigned time.Time) {
	c := &l.clock
	ahead := covered.Time.Sub(cosigned)
	if ahead > trust.MaxSkew {
		l.Fail(Witnesses, "the hops up to %d are dated as late as %s, but a cosignature of %s covers them",
			covered.Seq, date(covered.Time), date(cosigned))
	}
	if c.ahead == nil || ahead > *c.ahead {
		c.ahead = new(ahead)
	}
	c.expiries = slices.DeleteFunc(c.expiries, func(e expiry) bool {
		if e.seq > covered.Seq {
			return false
		}
		if cosigned.Sub(e.at) > trust.MaxSkew {
			l.Weak(e.check, "%s expired at %s, and no cosignature before %s shows hop %d in the log",
				e.what, date(e.at), date(cosigned), e.seq)
		}
		return true
	})
}

// CheckPace makes sure that one offset between the recorder's clock and the
// witnesses' explains every hop. Otherwise a recorder could spend the skew
// that it is allowed on stretching a rate or a deadline.
func (l *Ledger) CheckPace() {
	c := &l.clock
	if c.ahead == nil || c.slack == nil || *c.ahead <= *c.slack {
		return
	}
	if gained := *c.ahead - *c.slack; gained > maxDrift {
		l.Weak(Witnesses, "the recorder's clock gained %s on the witnesses', so rates and deadlines are its word",
			gained.Round(time.Second))
	}
}

// BeforeExpiry requires the cosignatures to show that a hop came before
// something expired. what names that thing, as in "the mandate".
func (l *Ledger) BeforeExpiry(check Check, hop *record.Hop, expires time.Time, what string) {
	c := &l.clock
	if c.notBefore.IsZero() {
		return
	}
	if c.notBefore.Sub(expires) > trust.MaxSkew {
		l.Fail(check, "%s expired at %s, and hop %d follows a cosignature of %s",
			what, date(expires), hop.Leaf.Seq, date(c.notBefore))
		return
	}
	// The last of the hops under one expiry stands for them all.
	for i, e := range c.expiries {
		if e.check == check && e.at.Equal(expires) {
			c.expiries[i].seq = hop.Leaf.Seq
			return
		}
	}
	if len(c.expiries) == maxExpiries {
		l.Weak(check, "over %d expiries wait for a cosignature at hop %d", maxExpiries, hop.Leaf.Seq)
		return
	}
	c.expiries = append(c.expiries, expiry{check, hop.Leaf.Seq, expires, what})
}

// maxExpiries bounds the memory and time that a bundle can claim through expiries.
const maxExpiries = 1024

func date(t time.Time) string { return t.UTC().Format(time.RFC3339) }
