package console

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"example.com/hoplog/cmd/internal/adversary"
	"example.com/hoplog/verifier"
)

var tamperWords = map[adversary.Tampering][2]string{
	adversary.EditHop:       {"Edit a hop", "Change one letter of what was said."},
	adversary.DropHop:       {"Drop a hop", "Remove one hop, and mend the proofs around it."},
	adversary.SwapHops:      {"Reorder hops", "Swap two hops that follow each other."},
	adversary.CutEnding:     {"Truncate the run", "Cut off the last hops and the ending."},
	adversary.SwapArtifact:  {"Replace an artifact", "Put another file in place of a recorded one."},
	adversary.ForgeApproval: {"Fake an approval", "Rewrite an approval, and compute its hashes anew."},
}

// A tampering is what the verifier made of one doctored copy.
type tampering struct {
	Did     string // empty if the run has nothing of the kind
	Verdict verifier.Verdict
	Caught  []verifier.Check
}

func (req *request) showTampering(e *evidence) error {
	type card struct {
		Kind         adversary.Tampering
		Title, About string
		Result       *tampering
	}
	var cards []card
	e.mu.Lock()
	for _, kind := range adversary.Tamperings {
		cards = append(cards, card{kind, tamperWords[kind][0], tamperWords[kind][1], e.tampered[kind]})
	}
	e.mu.Unlock()
	return req.tab(e, "tamper", cards)
}

func (req *request) tamper(e *evidence) error {
	kinds := adversary.Tamperings
	if kind := adversary.Tampering(req.r.PostFormValue("kind")); slices.Contains(kinds, kind) {
		kinds = []adversary.Tampering{kind}
	} else if kind != "all" {
		return refuse(http.StatusBadRequest, "There is no such way to tamper", "Choose one on the page.")
	}
	if e.Verdict != verifier.Valid {
		return refuse(http.StatusConflict, "This bundle is not VALID", "A doctored copy of it would show nothing.")
	}
	req.cache.turns <- struct{}{}
	defer func() { <-req.cache.turns }()
	for _, kind := range kinds {
		if err := req.r.Context().Err(); err != nil {
			return err
		}
		result, err := e.tamperWith(kind)
		if err != nil {
			return err
		}
		e.mu.Lock()
		e.tampered[kind] = result
		e.mu.Unlock()
	}
	return req.seeOther("/audit/" + e.Key + "/tamper")
}

// tamperWith doctors a copy, and gives it to the verifier with the original's pins.
func (e *evidence) tamperWith(kind adversary.Tampering) (*tampering, error) {
	dir, err := os.MkdirTemp(e.dir, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	result, doctored := &tampering{}, filepath.Join(dir, "copy")
	err = writeFile(doctored, func(w io.Writer) (err error) {
		result.Did, err = adversary.Tamper(w, e.path(), kind)
		return err
	})
	if errors.Is(err, adversary.ErrNoTarget) {
		return result, nil
	} else if err != nil {
		return nil, err
	}
	judged, err := verifier.VerifyFile(doctored, verifier.Options{Trust: e.options.Trust, AllowWithheld: e.options.AllowWithheld})
	if err != nil {
		return nil, err
	}
	var a verdictView
	a.sort(judged.Checks)
	result.Verdict, result.Caught = judged.Verdict, a.Checks[:len(a.Checks)-a.Passed-a.Weak]
	return result, nil
}
