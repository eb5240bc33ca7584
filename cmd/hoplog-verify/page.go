//go:build js

// Built for WebAssembly, hoplog-verify is the worker behind hoplog-verify.html.
// It gives JavaScript one function, verify, whose request and answer are JSON.
package main

import (
	"fmt"
	"syscall/js"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/conformance"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// The page lists this many of an evaluation's cases, and this much of each text.
const (
	maxCases = 2000
	maxWidth = 300
)

// A request holds the small files that the reader chose, and the reader's demands.
type request struct {
	Trust   []byte              `json:"trust"`
	Since   []byte              `json:"since"`
	Plan    []byte              `json:"plan"`
	Options conformance.Options `json:"options"`
}

// An answer holds an error, or else a report and what the page shows beside it.
type answer struct {
	Error      string           `json:"error,omitzero"`
	Report     *verifier.Report `json:"report,omitzero"`
	Passed     bool             `json:"passed"`
	Conclusion string           `json:"conclusion"`
	NotProven  string           `json:"not_proven"`
	Cases      [][]string       `json:"cases"`
	MoreCases  int              `json:"more_cases"`
}

func main() {
	js.Global().Set("verify", js.FuncOf(func(_ js.Value, args []js.Value) any {
		var a answer
		if err := a.verify(args[0].String(), args[1]); err != nil {
			a = answer{Error: text.Block(err.Error())}
		}
		encoded, err := json.Marshal(a, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
		if err != nil {
			panic(err)
		}
		return string(encoded)
	}))
	select {}
}

// verify judges the files, each of which has a name, a size and a method that reads a range.
func (a *answer) verify(requestJSON string, files js.Value) error {
	var r request
	if err := json.Unmarshal([]byte(requestJSON), &r, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	r.Options.Since = string(r.Since)
	r.Options.Plan = string(r.Plan)
	options, err := r.Options.With(r.Trust)
	if err != nil {
		return err
	}
	var names []string
	byName := map[string]js.Value{}
	for i := range files.Length() {
		name := files.Index(i).Get("name").String()
		if _, taken := byName[name]; taken {
			return fmt.Errorf("two bundles are named %s: rename one", name)
		}
		names = append(names, name)
		byName[name] = files.Index(i)
	}
	options.Open = func(name string) (*bundle.Reader, error) {
		file := byName[name]
		return bundle.NewReader(chosenFile{file}, int64(file.Get("size").Float()))
	}
	if len(names) == 1 {
		// The parts of a resumed evaluation may repeat a case, so only their figures are shown.
		options.Observers.Case = a.addCase
	}
	a.Report, err = verifier.VerifyFiles(names, options)
	if err != nil {
		return err
	}
	a.Passed = a.Report.Passed()
	a.Conclusion = a.Report.Conclusion()
	a.NotProven = verifier.NotProven
	return nil
}

func (a *answer) addCase(c evalrules.Case) {
	if len(a.Cases) == maxCases {
		a.MoreCases++
		return
	}
	row := []string{c.ID, string(c.Outcome), string(c.Basis), c.Prompt, c.Answer}
	for i, cell := range row {
		row[i] = text.Short(cell, maxWidth)
	}
	a.Cases = append(a.Cases, row)
}
