package replay

import (
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/isolation"
)

// KindIsolation is the hop that holds what was measured of its sender's sandbox.
const KindIsolation = "isolation"

// maxParties bounds the names that the ledger remembers.
const maxParties = 1 << 16

type sandboxes struct {
	measured map[string]bool
	names    []string
	count    int
	absent   bool // a party ran in no sandbox at all
}

// Measure judges an isolation hop.
func (l *Ledger) Measure(hop *record.Hop) {
	s := &l.sandboxes
	party := hop.Body.From
	s.count++
	if s.measured == nil {
		s.measured = make(map[string]bool)
	}
	if !s.measured[party] && len(s.names) < maxParties {
		party = strings.Clone(party)
		s.measured[party] = true
		s.names = append(s.names, party)
	}
	var report isolation.Report
	if err := hop.Decode("findings", &report); err != nil {
		l.Holds(Isolation, err)
		l.Holds(Limits, err)
		return
	}
	s.absent = s.absent || report.Kind != isolation.KindPodman
	judgement := isolation.Judge(report)
	findings := map[Check]isolation.Finding{Isolation: judgement.Isolation, Limits: judgement.Limits}
	for check, finding := range findings {
		reasons := strings.Join(finding.Reasons, ", and ")
		switch finding.Status {
		case isolation.Broken:
			l.Fail(check, "hop %d: %s %s", hop.Leaf.Seq, party, reasons)
		case isolation.Weaker:
			l.Weak(check, "%s %s", party, reasons)
		}
	}
}

// Sandboxed requires that a party was measured before this hop of its own.
func (l *Ledger) Sandboxed(hop *record.Hop, party string) {
	if !l.sandboxes.measured[party] {
		for _, check := range []Check{Isolation, Limits} {
			l.Missing(check, "%s acts in hop %d, and no findings about its sandbox come before",
				party, hop.Leaf.Seq)
		}
	}
}

// SumUpSandboxes passes what no measurement spoke against.
func (l *Ledger) SumUpSandboxes() {
	s := &l.sandboxes
	if s.count == 0 {
		return
	}
	who := strings.Join(s.names, ", ")
	if s.count > 4 {
		who = text.Count(s.count, "sandbox")
	}
	l.Pass(Isolation, "%s: no network, read-only root, no privileges, as measured before the work began", who)
	l.Pass(Limits, "%s: memory, processes and CPU were limited", who)
}

// Measured reports whether a party's sandbox has been measured so far.
func (l *Ledger) Measured(party string) bool { return l.sandboxes.measured[party] }

// Unsandboxed reports whether a measurement says that its party ran in no sandbox.
func (l *Ledger) Unsandboxed() bool { return l.sandboxes.absent }

// Sandboxes returns how many sandboxes have been measured so far.
func (l *Ledger) Sandboxes() int { return l.sandboxes.count }
