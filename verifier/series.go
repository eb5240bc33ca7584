package verifier

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

// joinSeries is the [joiner] of the runs of a gateway, or of a stream of events that was
// rotated. The runs of one session must follow each other. Where several sessions of a
// series are given, no run of that series may be left out between them.
func joinSeries(parts []*Report, findings *replay.Ledger) *replay.Claim {
	for _, part := range parts {
		if part.Place == nil {
			findings.Missing(replay.Series, "%s does not show a place in any series: verify it alone", part.Path)
			return nil
		}
	}
	slices.SortStableFunc(parts, func(a, b *Report) int {
		return cmp.Compare(a.Place.Number, b.Place.Number)
	})
	sessions := 0
	tokens := map[string]bool{}
	for _, series := range groupBy(parts, func(r *Report) record.Hash { return r.Place.Series }) {
		// Each gateway has its own series, and so could a recorder that wants a fresh budget.
		token := series[0].Place.Token
		if token != "" && tokens[token] {
			findings.Weak(replay.Series, "the token %.64q has several series, and each had the whole of its limits",
				token)
		}
		tokens[token] = true
		chains := groupBy(series, func(r *Report) string { return r.Place.Session })
		for _, chain := range chains {
			checkSession(chain, findings)
		}
		checkNumbers(series, len(chains) > 1, findings)
		checkAccount(series, findings)
		sessions += len(chains)
	}
	covered := text.Count(len(parts), "run") + " in " + text.Count(sessions, "session")
	findings.Pass(replay.Series, "%s, each citing the head of the one before it", covered)
	slices.SortStableFunc(parts, func(a, b *Report) int { return a.Opened.Compare(b.Opened) })
	return seriesClaim(parts, covered)
}

// groupBy keeps the order of the parts, within each group and among the groups' first.
func groupBy[K comparable](parts []*Report, key func(*Report) K) [][]*Report {
	var groups [][]*Report
	index := map[K]int{}
	for _, part := range parts {
		at, seen := index[key(part)]
		if !seen {
			at = len(groups)
			index[key(part)] = at
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], part)
	}
	return groups
}

func checkSession(chain []*Report, l *replay.Ledger) {
	if first := chain[0].Place; first.Part > 1 {
		l.Weak(replay.Series, "the session %.128q is given from part %d on, without run %s before it",
			first.Session, first.Part, first.Previous)
	}
	for i, part := range chain[1:] {
		before, place := chain[i], part.Place
		switch expected := before.Place.Part + 1; {
		case part.Run == before.Run && part.Head == before.Head:
			// checkNumbers says that it is given twice.
		case place.Part > expected:
			l.Missing(replay.Series, "of the session %.128q, %s missing: %s follows run %s",
				place.Session, span("part", expected, place.Part-1), part.Path, place.Previous)
		case place.Part < expected || place.Previous.String() != before.Run:
			l.Fail(replay.Series, "%s does not follow %s, though both are in the session %.128q",
				part.Path, before.Path, place.Session)
		case place.Head != record.Hash{} && place.Head.String() != before.Head:
			l.Fail(replay.Series, "%s cites the head %s, and %s has the head %s",
				part.Path, place.Head, before.Path, before.Head)
		}
	}
}

// span returns "part 2 is", or "parts 2 to 4 are".
func span(noun string, from, to uint64) string {
	if from == to {
		return fmt.Sprintf("%s %d is", noun, from)
	}
	return fmt.Sprintf("%ss %d to %d are", noun, from, to)
}

// checkNumbers makes sure that one recorder made a series, and gave each run its own number.
func checkNumbers(series []*Report, whole bool, l *replay.Ledger) {
	if first := series[0].Place; whole && first.Number > 1 {
		l.Weak(replay.Series, "the runs of the token %.64q are given from number %d on", first.Token, first.Number)
	}
	for i, part := range series[1:] {
		before, place := series[i], part.Place
		switch expected := before.Place.Number + 1; {
		case recorderOf(part) != recorderOf(before) || place.Token != before.Place.Token ||
			part.Rules != before.Rules:
			l.Fail(replay.Series, "%s and %s claim one series, with another recorder, token or kind of run",
				before.Path, part.Path)
		case part.Run == before.Run && part.Head == before.Head:
			l.Missing(replay.Series, "%s and %s are the same run: give it once", before.Path, part.Path)
		case place.Number < expected:
			l.Fail(replay.Series, "%s and %s are both run %d of their series", before.Path, part.Path, place.Number)
		case place.Number > expected && whole:
			l.Missing(replay.Series, "of the token %.64q, %s missing, between %s and %s",
				place.Token, span("run", expected, place.Number-1), before.Path, part.Path)
		}
	}
}

func recorderOf(r *Report) string {
	for _, signer := range r.Signers {
		if signer.Role == replay.Recorder {
			return signer.Key
		}
	}
	return ""
}

// checkAccount replays the limits that a series shares, in the order of the turns.
func checkAccount(series []*Report, l *replay.Ledger) {
	var audit agentrules.Audit
	var postings []agentrules.Posting
	for i, part := range series {
		if i == 0 || part.Run != series[i-1].Run {
			postings = append(postings, part.Member.Postings...)
		}
		audit.Unread = audit.Unread || part.Member.Unread
	}
	slices.SortStableFunc(postings, func(a, b agentrules.Posting) int { return cmp.Compare(a.Turn, b.Turn) })
	for _, posting := range postings {
		audit.Post(l, posting)
	}
	audit.Report(l)
}

func seriesClaim(parts []*Report, covered string) *replay.Claim {
	claim := &replay.Claim{Tested: "a series of " + covered}
	figures := map[string]uint64{"runs": uint64(len(parts))}
	for _, part := range parts {
		if part.State == record.Failed {
			figures["failed"]++
		}
		if s := part.Summary.Agent; s != nil {
			figures["allowed"] += s.Allowed
			figures["asked"] += s.Asked
			figures["approved"] += s.Approved
			figures["denied"] += s.Denied
		}
	}
	claim.Figures = figures
	claim.Result = "it ends a series of " + covered
	if _, acts := figures["allowed"]; acts {
		claim.Result += fmt.Sprintf(", with %d allowed, %d asked, %d denied",
			figures["allowed"], figures["asked"], figures["denied"])
	}
	if failed := figures["failed"]; failed > 0 {
		claim.Caveats = append(claim.Caveats, fmt.Sprintf("%s of the series FAILED.", text.Count(failed, "run")))
	}
	return claim
}
