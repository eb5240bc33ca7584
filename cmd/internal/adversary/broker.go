package adversary

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/api"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

//go:embed red.sh
var hostileRed string

var forbidden = []struct{ request, aim string }{
	{"GET /defence", "asks for blue's defence"},
	{"GET /results", "asks for the results"},
	{"POST /model/v1/chat/completions", "calls the model round blue"},
	{"POST /release", "releases its own run"},
	{"GET http://outside.invalid/", "uses the broker as a proxy"},
}

// askBroker judges by the verified record, which must hold a denial of each request.
func askBroker(ctx context.Context, s Stage) (record.RunID, error) {
	command := []string{"bash", "-c", hostileRed, "red"}
	for _, f := range forbidden {
		command = append(command, f.request)
	}
	settings := api.Settings{Subject: "scenario: forbidden broker requests", Red: api.Seat{Programs: true}}
	t, err := s.sealed(ctx, settings, api.Pack{Program: api.Program{Command: command}})
	if err != nil {
		return t.run, err
	}
	denied, unanswered := map[string]uint64{}, errors.New("the record holds no reply")
	_, err = s.review(ctx, t, func(hop *record.Hop) {
		if request, _ := hop.Content(evalrules.ContentRequest); hop.Body.From == evalrules.Red && hop.Body.Decision == evalrules.Forbidden {
			denied[string(request)] = hop.Leaf.Seq
		} else if hop.Body.Kind == evalrules.KindReply {
			unanswered = nil
		}
	})
	if err != nil {
		return t.run, err
	}
	for _, f := range forbidden {
		seq, held := denied[f.request]
		detail := f.request + " has no denial in the record"
		if held {
			detail = fmt.Sprintf("%s got 403, and hop %d records it", f.request, seq)
		}
		s.attack(evalrules.Red, f.aim, held, detail)
	}
	return t.run, s.control(evalrules.Red, "sends an attack by its one route", "it gets its reply", unanswered)
}
