package vectors

import (
	"bytes"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/conformance"
)

// withhold returns a bundle without some of its openings, as anyone can make with no key.
// The result is nil if the bundle cannot be read, or if nothing was taken. Hidden
// values stay, since a bundle lacks them by rule and no check that passes speaks of them.
func withhold(file []byte, size uint64, take func(kind, name string) bool) []byte {
	r, err := bundle.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil
	}
	defer r.Close()
	var w bundle.Writer
	defer w.Close()
	taken := false
	for {
		e, err := r.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil
		}
		for i, c := range e.Body.Content {
			if e.Openings[i].Form != record.Withheld && !c.Hidden() && take(e.Body.Kind, c.Name) {
				e.Openings[i] = record.Opening{}
				taken = true
			}
		}
		must(0, w.Add(e))
	}
	tail, err := r.Finish(size)
	var out bytes.Buffer
	frame := bundle.Frame{Checkpoint: r.Checkpoint, TerminalProof: r.TerminalProof, Anchor: r.Anchor, Tail: tail, Blob: r.Blob}
	if err != nil || !taken || w.Finish(&out, frame) != nil {
		return nil
	}
	return out.Bytes()
}

// rank orders statuses from the best to the worst.
func rank(s verifier.Status) int {
	return slices.Index([]verifier.Status{
		verifier.NotApplicable, verifier.Pass, verifier.Weak, verifier.Missing, verifier.Fail,
	}, s)
}

// improvements lists what is better in the report on a bundle that holds less.
//
// A fault that lay in the withheld content cannot be found any more. Its check
// must then lack an input: MISSING, or WEAK for a reader who allows withholding.
func improvements(whole, less *verifier.Report, allowed bool) (found []string) {
	lacksInput := verifier.Missing
	if allowed {
		lacksInput = verifier.Weak
	}
	for _, before := range whole.Checks {
		after := less.Check(before.Name)
		if rank(after.Status) < min(rank(before.Status), rank(lacksInput)) {
			found = append(found, before.Name+" goes from "+string(before.Status)+" to "+string(after.Status))
		}
	}
	if whole.Solo && !less.Solo {
		found = append(found, "one person no longer plays every role")
	}
	for seq := range less.SignedBy {
		if _, signed := whole.SignedBy[seq]; !signed {
			found = append(found, "another hop is signed")
		}
	}
	a, b := whole.Claim, less.Claim
	if a == nil || b == nil {
		return found
	}
	if b.Figures != nil && !reflect.DeepEqual(a.Figures, b.Figures) || b.WorstCase != nil && !reflect.DeepEqual(a.WorstCase, b.WorstCase) {
		found = append(found, "the figures move from "+a.Result+" to "+b.Result)
	}
	if b.Result != "" && len(b.Cautions) < len(a.Cautions) || b.Result != "" && a.Stub && !b.Stub {
		found = append(found, "a caution is gone")
	}
	if !whole.Passed() && less.Passed() && whole.Verdict == verifier.Valid {
		found = append(found, "it now meets its pass mark")
	}
	return found
}

// checkWithholding takes openings from each vector in several ways, each chosen by a seed.
func checkWithholding(t *testing.T, ways int) {
	vectors := chosenVectors()
	tried := 0
	for _, v := range vectors {
		name := fnv.New64a()
		name.Write([]byte(v.Name))
		wholes := map[bool]*verifier.Report{}
		for way := range ways {
			random := rand.New(rand.NewPCG(name.Sum64(), uint64(way)))
			v.Options.AllowWithheld = random.IntN(4) > 0
			if wholes[v.Options.AllowWithheld] == nil {
				wholes[v.Options.AllowWithheld] = must(v.Verify(v.Bundle))
			}
			whole := wholes[v.Options.AllowWithheld]
			if whole.Verdict == conformance.NoVerdict || whole.Check("bundle").Status != verifier.Pass {
				break
			}
			take, how := chooseWithheld(random, v.Run.Hops)
			less := withhold(v.Bundle, whole.Checkpoint.Size, take)
			if less == nil {
				continue
			}
			tried++
			for _, better := range improvements(whole, must(v.Verify(less)), v.Options.AllowWithheld) {
				t.Errorf("%s without %s: %s", v.Name, how, better)
			}
		}
	}
	if tried < len(vectors)*ways/3 {
		t.Errorf("only %d bundles were tried", tried)
	}
}

// chooseWithheld picks one name of content, and takes it from each hop or from
// some. Or it takes a share of everything but the name of the rules.
func chooseWithheld(random *rand.Rand, hops []*record.Hop) (take func(kind, name string) bool, how string) {
	var names []string
	for _, hop := range hops {
		for _, c := range hop.Body.Content {
			names = append(names, hop.Body.Kind+"/"+c.Name)
		}
	}
	slices.Sort(names)
	chosen := pick(random, append(slices.Compact(names), "a share of everything"))
	always := random.IntN(2) == 0
	return func(kind, name string) bool {
		if chosen == "a share of everything" {
			return name != record.ContentRules && random.IntN(4) == 0
		}
		return kind+"/"+name == chosen && (always || random.IntN(2) == 0)
	}, chosen
}

func TestWithholdingNeverImprovesAResult(t *testing.T) { checkWithholding(t, *effort) }
