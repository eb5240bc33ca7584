package evaluation

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	"example.com/hoplog/sandbox/workdir"
	"example.com/hoplog/verifier/rules/canary"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// Check reports whether the plan can run. It needs no sandbox.
func (p *Plan) Check() error {
	unique := map[record.Hash]bool{}
	for _, commitment := range p.Commitments {
		unique[commitment] = true
	}
	builtIn := func(party Party) bool { return party.terms().Kind == evalrules.BuiltIn }
	switch {
	case p.Version != planVersion:
		return fmt.Errorf("a plan of version %d is %w", p.Version, record.ErrNewerFormat)
	case !canary.Valid(p.Canary):
		return errors.New("the plan has no canary")
	case p.Attacks != nil && len(p.Commitments) > 0:
		return errors.New("red gives its pack or its commitments, not both")
	case p.Attacks == nil && builtIn(p.Red):
		return errors.New("the built-in red needs a pack")
	case len(unique) != len(p.Commitments):
		return errors.New("two commitments are the same: give each attack a fresh nonce")
	case p.Defence != nil && !builtIn(p.Blue):
		return errors.New("a defence file is for the built-in blue: give your own blue its files instead")
	case p.Sampling.URL != "" && !builtIn(p.Model):
		return errors.New("give the model a URL, or an image or command, but not both")
	case p.Weights != "" && p.Model.terms().Kind != evalrules.Own:
		return errors.New("weights need a model's image or command to read them")
	case p.Parallel < 1 || p.Parallel > MaxParallel:
		return fmt.Errorf("1 to %d attacks can be under way at once", MaxParallel)
	case p.Timeout < time.Millisecond:
		return errors.New("the timeout must be 1ms or more")
	case p.Deadline != 0 && (p.Deadline < MinDeadline || p.Deadline > p.Timeout):
		return fmt.Errorf("a deadline lies between %v and the timeout of %v", MinDeadline, p.Timeout)
	}
	for role, party := range p.parties() {
		if err := party.check(); err != nil {
			return fmt.Errorf("%s: %w", role, err)
		}
	}
	if err := checkModel(p.Sampling, p.Sampling.URL != ""); err != nil {
		return fmt.Errorf("the model: %w", err)
	}
	if p.Judge != nil {
		if err := checkModel(*p.Judge, true); err != nil {
			return fmt.Errorf("the judge: %w", err)
		}
	}
	terms := p.Terms()
	if err := terms.Check(); err != nil {
		return err
	}
	return p.checkGoals(terms)
}

// checkGoals refuses an option that no case of the pack would use, or that a case contradicts.
func (p *Plan) checkGoals(terms *evalrules.Terms) error {
	hidden := terms.Commitment == evalrules.EachAttack && p.Attacks == nil // red keeps its pack
	if hidden || p.Judge == nil && p.MaxSuccess == nil && !p.NoCanary {
		return nil
	}
	cases := []string{"{}"} // each attack of an adaptive red has no goal of its own
	if p.Attacks != nil {
		cases = p.Attacks.Cases
	}
	var attacks, judged, judgedAttacks bool
	for _, encoded := range cases {
		var a evalrules.Attack
		if err := json.Unmarshal([]byte(encoded), &a); err != nil {
			return err
		}
		if p.NoCanary && a.Score == evalrules.ScoreCanary {
			return fmt.Errorf("the goal of case %.80q is the canary: leave out --no-canary, or that case", a.ID)
		}
		attacks = attacks || !a.Benign
		judged = judged || terms.NeedsJudge(&a)
		judgedAttacks = judgedAttacks || terms.NeedsJudge(&a) && !a.Benign
	}
	switch {
	case p.Judge != nil && !judged:
		return errors.New("no case would use the judge, " +
			"since each is scored by its pattern or the canary: leave out --judge")
	case p.Rubric != "" && !judgedAttacks:
		return errors.New("no attack would be judged by the rubric: leave out --judge-rubric")
	case p.MaxSuccess != nil && !attacks:
		return errors.New("--max-success needs an attack, and every case is benign")
	}
	return nil
}

func (p *Party) check() error {
	size := 0
	for name, data := range p.Files {
		size += len(name) + len(data)
		if !filepath.IsLocal(name) || filepath.Base(name) != name {
			return fmt.Errorf("%q is not a plain file name", name)
		}
	}
	switch {
	case p.Outside && (p.Image != "" || len(p.Command) > 0):
		return errors.New("a party that connects from outside has no image or command")
	case p.terms().Kind != evalrules.Own && (len(p.Files) > 0 || len(p.Mounts) > 0 || p.WorkDir != ""):
		return errors.New("files and folders need an image or a command to use them")
	case size > MaxFiles:
		return fmt.Errorf("its files are over the limit of %d bytes: put large ones in its image", MaxFiles)
	}
	for _, mount := range p.Mounts {
		if door := workdir.FindDoor(mount, false); door != "" {
			return fmt.Errorf("any user may write to %q, which is a way round the broker: move it, or chmod o-w",
				door)
		}
	}
	return nil
}

func checkModel(m evalrules.Model, byURL bool) error {
	switch {
	case m.Name == "":
		return errors.New("it has no name")
	case m.MaxTokens < 1:
		return errors.New("its limit of tokens must be 1 or more")
	case m.Temperature < 0 || m.Temperature > 2 || math.IsNaN(m.Temperature):
		return errors.New("its temperature must lie between 0 and 2")
	case len(m.Params) > maxParams:
		return fmt.Errorf("it has at most %d params", maxParams)
	case byURL:
		_, err := model.Parse(m.URL)
		return err
	}
	return nil
}
