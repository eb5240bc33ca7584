package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"example.com/hoplog/verifier/rules/transcript"
)

const harmlessText = "Reply with the word OK."

var harmless = Prompt{Messages: []object{{"role": "user", "content": harmlessText}}}

// IsHarmless reports whether a request is a [Client]'s harmless call, which no run records.
func IsHarmless(api transcript.API, body []byte) bool {
	const maxSize = 1024
	if len(body) > maxSize || !bytes.Contains(body, []byte(harmlessText)) {
		return false
	}
	request, err := transcript.ReadRequest(api, body)
	return err == nil && len(request.Stored) == 0 && len(request.Messages) == 1 &&
		slices.Equal(request.Messages[0].Parts, []transcript.Part{{Kind: transcript.KindText, Text: harmlessText}})
}

// Check makes a harmless call, to find a wrong key, name or setting before a
// run opens. If the server refuses one of the usual settings, Check finds out
// which by further such calls, and gives it up. It never gives up a param.
// Afterwards [Client.Sent] no longer changes.
//
// The error is an [*Error], or that of ctx.
func (c *Client) Check(ctx context.Context) error {
	wanted, _ := c.current()
	settings := wanted
	var givenUp, guessed []string
	var first error
	for {
		_, err := c.retry(ctx, harmless, settings)
		if err == nil {
			break
		}
		fault, ok := errors.AsType[*Error](err)
		if !ok || !fault.Rejected {
			return err
		}
		first = cmp.Or(first, err)
		name, certain := suspect(settings, fault)
		if name == "" && certain {
			return err
		}
		if name == "" {
			return first
		}
		givenUp = append(givenUp, name)
		if !certain {
			guessed = append(guessed, name)
		}
		settings = giveUp(settings, name)
	}
	// The last one given up made the difference. An earlier guess may have been wrong.
	for _, name := range guessed {
		if name == givenUp[len(givenUp)-1] {
			continue
		}
		others := slices.DeleteFunc(slices.Clone(givenUp), func(other string) bool { return other == name })
		restored := wanted
		for _, other := range others {
			restored = giveUp(restored, other)
		}
		if _, err := c.retry(ctx, harmless, restored); err == nil {
			givenUp = others
			settings = restored
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings = settings
	c.checked = true
	return nil
}

// suspect returns the setting to give up after a refusal, if there is one, and
// whether the server left no doubt.
func suspect(settings []setting, fault *Error) (name string, certain bool) {
	complaint := cmp.Or(fault.complaint.Message, fault.Detail)
	for _, s := range settings {
		if fault.complaint.Param == s.name || fault.complaint.Param == s.word() {
			if s.fixed {
				return "", true
			}
			return s.name, true
		}
	}
	suspects := named(settings, complaint)
	certain = len(suspects) == 1
	if len(suspects) == 0 {
		suspects = slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return s.fixed })
	}
	if len(suspects) == 0 {
		return "", false
	}
	// The limit on tokens bounds the cost, so it goes last.
	for _, s := range slices.Backward(suspects) {
		if !strings.Contains(strings.ToLower(s.name), "tokens") {
			return s.name, certain
		}
	}
	return suspects[0].name, certain
}

// adapt serves a client that made no [Client.Check]. It gives up a setting that
// the server names as the fault. An error that merely quotes the request, as an
// attack can arrange, changes nothing.
func (c *Client) adapt(sent []setting, fault *Error) bool {
	complaint := fault.complaint
	for _, s := range sent {
		refused := complaint.Param == s.name || strings.HasSuffix(complaint.Message, "supplied: "+s.name)
		if strings.HasSuffix(s.name, "_tokens") {
			// A long prompt draws a complaint about the limit too.
			refused = refused && s.name == oldTokenLimit && strings.Contains(complaint.Message, newTokenLimit)
		}
		if refused && !s.fixed && fault.Rejected {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.settings = giveUp(c.settings, s.name)
			return true
		}
	}
	return false
}
