package policy

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
)

// An Exec is the body of a request on [RouteExec]: a program that is about to run.
type Exec struct {
	Program string   `json:"program"` // the real file, with links resolved
	Argv    []string `json:"argv"`    // the first item is whatever the caller chose
	Dir     string   `json:"dir,omitzero"`
}

// Request returns the request that decides the program. JSON cannot hold a byte
// that is not UTF-8, so each such byte is written as \xNN.
func (e Exec) Request() (Request, error) {
	spelt := Exec{Program: spellBytes(e.Program), Dir: spellBytes(e.Dir)}
	for _, arg := range e.Argv {
		spelt.Argv = append(spelt.Argv, spellBytes(arg))
	}
	body, err := json.Marshal(spelt)
	return Request{Route: RouteExec, Body: body}, err
}

func spellBytes(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var out []byte
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 {
			out = fmt.Appendf(out, `\x%02x`, s[0])
		} else {
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out)
}

func (a Action) execActions() ([]*Action, error) {
	var e Exec
	if err := crowded(a.request.Body, maxTokens); err != nil {
		return nil, err
	}
	if err := record.DecodeJSON(a.request.Body, &e); err != nil {
		return nil, err
	}
	if e.Program == "" || a.request.URL != "" {
		return nil, errors.New("the request does not plainly name a program")
	}
	a.Type = TypeExec
	a.Housekeeping = true
	a.Program = e.Program
	a.Path = e.Program
	a.Argv = e.Argv
	a.Args = a.request.Body
	a.text = new(strings.Join(e.Argv, " "))
	return []*Action{&a}, nil
}
