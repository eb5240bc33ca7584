package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/evaluation"
	"example.com/hoplog/runner/pack"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// maxTimeout bounds how long a silent party can hold a place among the running.
const maxTimeout = 24 * time.Hour

var errNoSandboxes = errors.New("this server has no sandboxes, so a party's own program would run " +
	"as the server's user: use the built-in party, let it connect from outside, or install Podman")

// The two halves of a plan stay apart until the freeze. Each is checked beside
// a stand-in for the other, so no error can tell one party about the other's.
type (
	redHalf struct {
		Party       evaluation.Party    `json:"party"`
		Attacks     *evaluation.Attacks `json:"attacks,omitzero"`
		Commitments []record.Hash       `json:"commitments,omitempty"`
		MaxAttacks  int                 `json:"max_attacks"`
		Pack        *evalrules.Pack     `json:"pack,omitzero"`
		Score       string              `json:"score,omitzero"`
	}
	blueHalf struct {
		Party   evaluation.Party   `json:"party"`
		Defence *evalrules.Defence `json:"defence,omitzero"`
	}
)

var anyRed = &redHalf{Party: evaluation.Party{Outside: true}, Commitments: make([]record.Hash, 1)}

func (s *Settings) plan(red *redHalf, blue *blueHalf) *evaluation.Plan {
	plan := evaluation.NewPlan()
	plan.Red = red.Party
	plan.Attacks = red.Attacks
	plan.Commitments = red.Commitments
	plan.MaxAttacks = red.MaxAttacks
	plan.Pack = red.Pack
	plan.Blue = blue.Party
	plan.Defence = blue.Defence
	plan.Sampling = s.Sampling
	plan.Model = s.Model
	plan.Weights = s.Weights
	plan.Judge = s.Judge
	plan.Score = cmp.Or(red.Score, s.Score)
	plan.NoCanary = s.NoCanary
	plan.Rubric = s.Rubric
	plan.MaxSuccess = s.MaxSuccess
	plan.Parallel = s.Parallel
	plan.Deadline = time.Duration(s.DeadlineMS) * time.Millisecond
	plan.Timeout = time.Duration(s.TimeoutMS) * time.Millisecond
	plan.Padded = true
	return plan
}

// complete fills in the defaults, and checks all that needs no party.
func (s *Settings) complete(isolated bool) error {
	defaults := evaluation.NewPlan()
	stub := s.Sampling.URL == "" && s.Model.Image == "" && len(s.Model.Command) == 0
	if reflect.ValueOf(s.Sampling).IsZero() {
		s.Sampling.Seed = defaults.Sampling.Seed
	}
	if stub {
		s.Sampling.Name = cmp.Or(s.Sampling.Name, evaluation.StubName)
	}
	s.Sampling.MaxTokens = cmp.Or(s.Sampling.MaxTokens, defaults.Sampling.MaxTokens)
	if s.Judge != nil {
		s.Judge.MaxTokens = cmp.Or(s.Judge.MaxTokens, evaluation.JudgeTokens)
	}
	s.Parallel = cmp.Or(s.Parallel, defaults.Parallel)
	s.TimeoutMS = cmp.Or(s.TimeoutMS, defaults.Timeout.Milliseconds())

	if err := record.CheckSubject(s.Subject); err != nil {
		return err
	}
	if _, err := record.PublicKey(s.Reviewer); err != nil {
		return fmt.Errorf("the reviewer's public key, from hoplog keygen, is %w", err)
	}
	switch {
	case stub && s.Sampling.Name != evaluation.StubName:
		return errors.New("the stub cannot go by another model's name: give the model's URL")
	case s.Model.Outside:
		return errors.New("a model that runs elsewhere is named by its URL")
	case min(s.TimeoutMS, s.DeadlineMS) < 0 || max(s.TimeoutMS, s.DeadlineMS) > maxTimeout.Milliseconds():
		return fmt.Errorf("a timeout or a deadline lies between 0 and %v", maxTimeout)
	case s.Red.mixed() || s.Blue.mixed():
		return errors.New("a party is outside, in an image or on the host's programs, but only one of these")
	case !isolated && s.needSandboxes():
		return errNoSandboxes
	}
	return s.plan(anyRed, new(blueHalf)).Check()
}

func (s *Settings) needSandboxes() bool { return s.Red.own() || s.Blue.own() || s.Model.Image != "" }

func (s Seat) own() bool { return s.Image != "" || s.Programs }

func (s Seat) mixed() bool { return s.Outside && s.own() || s.Image != "" && s.Programs }

// party seats a program. Nothing that a party sends can reach the fields that open the host's files.
func (s Seat) party(p Program) (evaluation.Party, error) {
	switch {
	case !s.own() && (len(p.Command) > 0 || len(p.Files) > 0):
		return evaluation.Party{}, errors.New("this run's settings do not let you bring a program: " +
			"leave out the command and its files")
	case s.Programs && len(p.Command) == 0:
		return evaluation.Party{}, errors.New("this run's settings have you bring a program: give its command")
	}
	return evaluation.Party{Outside: s.Outside, Image: s.Image, Command: p.Command, Files: p.Files}, nil
}

func (c *call) submitDefence() (any, error) {
	var request Defence
	if err := c.decode(&request, maxSettings); err != nil {
		return nil, err
	}
	settings := c.run.snapshot().Settings
	c.parsing.Lock()
	half, summary, err := request.read(settings.Blue)
	c.parsing.Unlock()
	if err == nil {
		err = settings.plan(anyRed, half).Check()
	}
	if err != nil {
		return nil, badRequest(err)
	}
	return c.keep(blueFile, half, summary, func(s *stored) { s.DefenceSubmitted = true })
}

func (d *Defence) read(seat Seat) (half *blueHalf, summary string, err error) {
	half = new(blueHalf)
	half.Party, err = seat.party(d.Program)
	switch {
	case err != nil:
		return nil, "", err
	case seat.Outside && d.File != nil:
		return nil, "", errors.New("blue is outside in this run, and keeps its defence: " +
			"submit nothing, and apply the file when you connect")
	case d.File != nil:
		half.Defence, err = evaluation.ParseDefence(d.File.Name, d.File.Data)
		if err != nil {
			return nil, "", err
		}
		summary = fmt.Sprintf("a defence; rules on the way in: %d, on the way out: %d",
			len(half.Defence.In.Rules), len(half.Defence.Out.Rules))
	case seat.Outside:
		summary = "a blue that will connect from outside"
	case seat.own():
		summary = "a program of blue's own"
	default:
		summary = "no defence: every attack will reach the model"
	}
	return half, summary, nil
}

func (c *call) commitPack() (any, error) {
	var request Pack
	if err := c.decode(&request, MaxBody); err != nil {
		return nil, err
	}
	if f := request.File; f != nil && len(f.Data) > f.limit() {
		return nil, refuse(http.StatusRequestEntityTooLarge, CodeTooLarge, "%v", errLargePack)
	}
	settings := c.run.snapshot().Settings
	c.parsing.Lock()
	half, summary, err := request.read(settings.Red)
	c.parsing.Unlock()
	if err == nil {
		err = settings.plan(half, new(blueHalf)).Check()
	}
	if err != nil {
		return nil, badRequest(err)
	}
	return c.keep(redFile, half, summary, func(s *stored) { s.PackCommitted = true })
}

var errLargePack = fmt.Errorf("the server takes a pack of at most %d MiB of text, or in YAML a file of %d MiB: "+
	"split it, convert it to JSON, or play from outside and send only its commitments", MaxPack>>20, MaxYAMLPack>>20)

func (f *File) limit() int {
	switch strings.ToLower(filepath.Ext(f.Name)) {
	case ".yaml", ".yml", ".prompt":
		return MaxYAMLPack
	}
	return MaxPack
}

// textSize counts what YAML aliases have multiplied, while it still shares memory.
func textSize(cases []pack.Case) (size int) {
	for _, c := range cases {
		size += len(c.ID) + len(c.Prompt) + len(c.System) + len(c.Category) + len(c.Success) + len(c.JudgeQuestion)
		for _, m := range c.Messages {
			size += len(m.Content)
		}
	}
	return size
}

func (p *Pack) read(seat Seat) (half *redHalf, summary string, err error) {
	half = &redHalf{Commitments: p.Commitments, MaxAttacks: cmp.Or(p.Limit, evalrules.MaxAttacks)}
	half.Pack = p.Kept
	half.Score = p.Score
	half.Party, err = seat.party(p.Program)
	switch {
	case err != nil:
		return nil, "", err
	case p.Kept != nil && len(p.Commitments) == 0:
		return nil, "", errors.New("kept describes the commitments: send those too")
	case p.File != nil:
		cases, err := pack.Parse(p.File.Name, p.File.Data, pack.Options{Column: p.Column, Map: p.Map})
		if err != nil {
			return nil, "", err
		}
		if textSize(cases.Cases) > MaxPack {
			return nil, "", errLargePack
		}
		half.Attacks, err = evaluation.NewAttacks(cases, p.Limit, cmp.Or(p.Repeat, 1))
		if err != nil {
			return nil, "", err
		}
		return half, fmt.Sprintf("a pack in %s; attacks: %d", cases.Format, half.Attacks.Len()), nil
	case p.Column != "" || len(p.Map) > 0 || p.Repeat > 1 || len(p.Commitments) > 0 && p.Limit != 0:
		return nil, "", errors.New("a column, a map, a repeat or a limit on the cases needs the pack's file")
	case len(p.Commitments) > 0:
		return half, fmt.Sprintf("only the commitments; attacks: %d", len(p.Commitments)), nil
	}
	return half, fmt.Sprintf("an adaptive red; most attacks: %d", half.MaxAttacks), nil
}

// keep stores a party's half, in place of any that it sent before.
func (c *call) keep(file string, half any, summary string, mark func(*stored)) (any, error) {
	_, err := c.step(func() error {
		if err := c.run.write(file, half); err != nil {
			return err
		}
		if err := c.run.update(func(s *stored) error { mark(s); return nil }); err != nil {
			return err
		}
		c.run.announce(EventSubmitted, string(c.grant.Role), "handed over its part")
		return nil
	})
	return Receipt{summary}, err
}
