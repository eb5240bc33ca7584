package verifier

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/replay"
)

// maxWithheldNames bounds the list in Report.Withheld. The rest count as "other".
const maxWithheldNames = 64

type openingCount struct {
	opened, hidden, withheld uint64
	firstWithheld            uint64
	blobs                    map[record.Hash]blobOpening // those hashed already
}

type blobOpening struct {
	nonce record.Nonce
	size  uint64
}

// checkOpenings compares content with its commitments, and takes away what
// does not match, so that no later check and no reader relies on it.
func (v *verification) checkOpenings(hop *record.Hop) error {
	for i, c := range hop.Body.Content {
		opening := &hop.Openings[i]
		if opening.Form == record.Withheld {
			continue
		}
		matches, err := v.matches(c.Hash, opening)
		if err != nil {
			return err
		}
		if matches {
			v.openings.opened++
			continue
		}
		*opening = record.Opening{}
		const edited = "the %s of hop %d (%s) is not what was committed to: it was edited"
		v.Fail(replay.Disclosure, edited, c.Name, hop.Leaf.Seq, hop.Body.Kind)
		if hop.Body.Kind == "artifact" {
			v.Fail(replay.Artifacts, edited, c.Name, hop.Leaf.Seq, hop.Body.Kind)
		}
	}
	return nil
}

func (v *verification) matches(commitment record.Hash, opening *record.Opening) (bool, error) {
	if opening.Form == record.Inline {
		return record.Commit(opening.Nonce, opening.Data) == commitment, nil
	}
	claimed := blobOpening{opening.Nonce, opening.Size}
	// Hashing a blob once keeps a small bundle from naming a large one a million times.
	if actual, ok := v.openings.blobs[commitment]; ok {
		return actual == claimed, nil
	}
	blob, err := v.reader.Blob(commitment)
	if err != nil {
		return false, err
	}
	defer blob.Close()
	sum := record.Committer(opening.Nonce)
	size, err := io.Copy(sum, io.LimitReader(blob, int64(opening.Size)+1))
	actual := blobOpening{}
	if record.Hash(sum.Sum(nil)) == commitment {
		actual = blobOpening{opening.Nonce, uint64(size)}
	}
	v.openings.blobs[commitment] = actual
	return actual == claimed, err
}

// countWithheld comes after the run's rules, which alone can excuse a hidden field.
func (v *verification) countWithheld(hop *record.Hop) {
	count := &v.openings
	excused := v.TakeHidden()
	for i, c := range hop.Body.Content {
		if hop.Openings[i].Form != record.Withheld {
			continue
		}
		if excused && c.Hidden() {
			count.hidden++
			continue
		}
		count.withheld++
		v.Redacted = true
		if count.withheld == 1 {
			count.firstWithheld = hop.Leaf.Seq
			v.report.Withheld = make(map[string]uint64)
		}
		name := hop.Body.Kind + "/" + c.Name
		if v.report.Withheld[name] == 0 && len(v.report.Withheld) >= maxWithheldNames {
			name = "other"
		}
		v.report.Withheld[name]++
	}
}

func (v *verification) sumUpOpenings() {
	count := &v.openings
	if count.withheld > 0 {
		var list []string
		for _, name := range slices.Sorted(maps.Keys(v.report.Withheld)) {
			list = append(list, fmt.Sprintf("%s ×%d", name, v.report.Withheld[name]))
		}
		advice := ""
		if !v.AllowWithheld {
			advice = "; --allow-withheld accepts a redacted bundle"
		}
		v.Withheld(replay.Disclosure, "withheld, from hop %d on: %s%s",
			count.firstWithheld, strings.Join(list, ", "), advice)
	}
	hidden := ""
	if count.hidden > 0 && v.Version >= replay.V2 {
		hidden = fmt.Sprintf("; %d more hidden", count.hidden)
	} else if count.hidden > 0 {
		hidden = fmt.Sprintf("; the frozen policy hides %d more", count.hidden)
	}
	v.Pass(replay.Disclosure, "all %d pieces of content match their commitments%s", count.opened, hidden)
}
