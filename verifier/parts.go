package verifier

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/replay"
)

// VerifyFiles judges the bundles of a series or of a resumed evaluation, in any order, as one
// result. Each check has its worst status over the parts. The options' RunID,
// ExpectHead and ExpectState speak of the last part. For one path, it is [VerifyFile].
func VerifyFiles(paths []string, options Options) (*Report, error) {
	switch len(paths) {
	case 0:
		return nil, errors.New("there is no bundle to check")
	case 1:
		return VerifyFile(paths[0], options)
	}
	if err := options.check(); err != nil {
		return nil, err
	}
	// These demands are on the whole: a part may have FAILED, or hold no result of its own.
	each := options
	each.RunID = ""
	each.ExpectHead = ""
	each.ExpectState = ""
	each.Require = nil
	each.Strict = false
	each.MaxSuccess = nil
	each.joined = true
	var parts []*Report
	for _, path := range paths {
		part, err := VerifyFile(path, each)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		part.Path = path
		parts = append(parts, part)
	}
	return joinParts(parts, &options), nil
}

// A joiner makes one claim of bundles that were each read to their end and are
// not INVALID. It sorts them from the first to the last, and notes its findings.
// It returns nil, with a check that is MISSING or FAIL, if they make no whole.
type joiner func(parts []*Report, findings *replay.Ledger) *replay.Claim

// joinerFor chooses what several bundles are meant to be.
func joinerFor(parts []*Report) joiner {
	if slices.ContainsFunc(parts, func(r *Report) bool { return r.Member != nil }) {
		return joinSeries
	}
	return joinResumed
}

func joinParts(parts []*Report, options *Options) *Report {
	var findings replay.Ledger
	var claim *replay.Claim
	unsound := slices.IndexFunc(parts, func(r *Report) bool { return r.Verdict == Invalid || r.basis == nil })
	if unsound < 0 {
		claim = joinerFor(parts)(parts, &findings)
	} else {
		findings.Missing(replay.Results, "there is no joint result, since %s is %s",
			parts[unsound].Path, parts[unsound].Verdict)
	}
	r := new(*parts[len(parts)-1])
	r.Parts = parts
	r.Path = ""
	r.Claim = nil
	r.Checks = nil
	r.Signers = []Signer{}
	r.Withheld = map[string]uint64{}
	r.basis = nil
	if claim != nil {
		r.basis = &basis{claim: *claim}
		r.checkExpectations(&findings, options)
	}
	for _, part := range parts {
		r.addPart(part)
	}
	for _, check := range replay.Checks {
		r.Checks = append(r.Checks, joinCheck(check, parts, &findings))
	}
	r.judge(options)
	r.stateClaim(options)
	return r
}

// joinCheck gives a check its worst status. A line that every part has is said once.
func joinCheck(name replay.Check, parts []*Report, findings *replay.Ledger) Check {
	first := parts[0].Check(string(name))
	if slices.ContainsFunc(parts, func(r *Report) bool { return r.Check(first.Name) != first }) {
		for _, part := range parts {
			c := part.Check(first.Name)
			findings.Note(name, c.Status, "%s: %s", part.Path, c.Detail)
		}
	} else {
		findings.Note(name, first.Status, "%s", first.Detail)
	}
	status, detail := findings.Result(name)
	joint := Check{Name: first.Name, Status: status, Detail: text.Line(detail)}
	for _, part := range parts {
		if c := part.Check(first.Name); c.Status == status {
			joint.Cure = cmp.Or(joint.Cure, c.Cure)
		}
	}
	return joint
}

// addPart adds one part's signers and weaknesses to those of the whole.
func (r *Report) addPart(part *Report) {
	for _, signer := range part.Signers {
		if !slices.Contains(r.Signers, signer) {
			r.Signers = append(r.Signers, signer)
		}
	}
	for name, count := range part.Withheld {
		r.Withheld[name] += count
	}
	if r.basis != nil {
		r.basis.isolation = cmp.Or(r.basis.isolation, part.basis.isolation)
		r.basis.unreplayed = r.basis.unreplayed || part.basis.unreplayed
	}
}
