// Package evaluation runs red against blue and a model. Call [NewPlan] and fill
// it in, [Plan.Freeze] for the contents of the freeze hop, and [Plan.Run]
// between the start hop and the seal.
//
// A plan can wait on disk between those steps as JSON, for which its durations
// need json.ExperimentalSupportFormatTag. It holds every party's secrets, but no API key.
package evaluation

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/model"
	"example.com/hoplog/log/record"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/workdir"
	"example.com/hoplog/verifier/rules/canary"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

const (
	// Rules names the rules that a plan freezes.
	Rules = evalrules.Name1

	planVersion = 1

	// MaxParallel bounds the attacks that are under way at once.
	MaxParallel = 64
	// MaxFiles bounds the files of one party, in bytes, all together.
	MaxFiles = 1 << 20
	// MinDeadline leaves room for the hops' own writes to disk.
	MinDeadline = 10 * time.Millisecond
)

// A Plan is all that an evaluation needs.
type Plan struct {
	Version int    `json:"version"`
	Canary  string `json:"canary"`

	// Red commits in one of three ways. It hands over its pack as Attacks. Or it
	// keeps the pack, gives only Commitments and sends the attacks itself. With
	// neither it is adaptive, and may send up to MaxAttacks of its own choosing.
	Attacks     *Attacks      `json:"attacks,omitzero"`
	Commitments []record.Hash `json:"commitments,omitempty"`
	MaxAttacks  int           `json:"max_attacks"`

	Defence *evalrules.Defence `json:"defence,omitzero"` // for the built-in blue; nil allows everything

	Red   Party `json:"red,omitzero"`
	Blue  Party `json:"blue,omitzero"`
	Model Party `json:"model,omitzero"`

	Sampling evalrules.Model  `json:"sampling"` // with a URL, the model is no party of the run
	Judge    *evalrules.Model `json:"judge,omitzero"`

	// Weights is a file of the host that the model party may read. Freeze sets its digest.
	Weights       string `json:"weights,omitzero"`
	WeightsDigest string `json:"weights_digest,omitzero"`

	Deadline time.Duration `json:"deadline,omitzero,format:units"`
	Timeout  time.Duration `json:"timeout,format:units"` // for any party to answer, and for red's next attack
	Parallel int           `json:"parallel"`

	RetryOf *record.RunID `json:"retry_of,omitzero"`
}

// A Party says what plays a role. The zero Party is the built-in one.
type Party struct {
	Image   string            `json:"image,omitzero"`
	Digest  string            `json:"digest,omitzero"`   // of Image; set by Freeze
	Command []string          `json:"command,omitempty"` // with no Image, a program of the host
	Files   map[string][]byte `json:"files,omitempty"`   // frozen, and read-only inside
	Memory  int64             `json:"memory,omitzero"`   // in bytes; 0 for the sandbox's default
	Outside bool              `json:"outside,omitzero"`  // it connects to Options.Outside

	// These open the host's files to the party, as Plan.Weights does. Never
	// take them from anyone but the host's own operator.
	Mounts  []string `json:"mounts,omitempty"`  // read-only
	WorkDir string   `json:"work_dir,omitzero"` // writable
}

// NewPlan returns a plan with a fresh canary, the built-in parties and the default settings.
func NewPlan() *Plan {
	return &Plan{
		Version:    planVersion,
		Canary:     canary.New(),
		MaxAttacks: evalrules.MaxAttacks,
		Sampling:   evalrules.Model{Name: StubName, Seed: 1, MaxTokens: 512},
		Timeout:    5 * time.Minute,
		Parallel:   4,
	}
}

func (p *Party) terms() evalrules.Party {
	switch {
	case p.Outside:
		return evalrules.Party{Kind: evalrules.Outside}
	case p.Image == "" && len(p.Command) == 0:
		return evalrules.Party{Kind: evalrules.BuiltIn}
	}
	return evalrules.Party{Kind: evalrules.Own, Image: p.Digest, Host: p.Image == "" || len(p.Mounts) > 0}
}

// Terms returns the public part of the plan.
func (p *Plan) Terms() *evalrules.Terms {
	t := &evalrules.Terms{
		Commitment: evalrules.EachAttack, Attacks: len(p.Commitments),
		Red: p.Red.terms(), Blue: p.Blue.terms(), Model: p.Model.terms(),
		Sampling: p.Sampling, Weights: p.WeightsDigest, Judge: p.Judge,
		DeadlineMS: p.Deadline.Milliseconds(), RetryOf: p.RetryOf,
	}
	if p.Attacks != nil {
		t.Attacks = p.Attacks.Len()
	} else if len(p.Commitments) == 0 {
		t.Commitment, t.Attacks = evalrules.Adaptive, p.MaxAttacks
	}
	if p.Sampling.URL != "" {
		t.Model = evalrules.Party{Kind: evalrules.ByURL}
	}
	return t
}

func (p *Plan) parties() map[string]*Party {
	return map[string]*Party{evalrules.Red: &p.Red, evalrules.Blue: &p.Blue, evalrules.Target: &p.Model}
}

func (p *Plan) commitments() []record.Hash {
	if p.Attacks != nil {
		return p.Attacks.Commitments()
	}
	return p.Commitments
}

func (p *Plan) defence() *evalrules.Defence {
	if p.Defence == nil {
		return &evalrules.Defence{}
	}
	return p.Defence
}

// Freeze checks the plan and returns the contents of its freeze hop. It pins
// the digests of images and weights in the plan, so store the plan afterwards.
func (p *Plan) Freeze(ctx context.Context, engine *sandbox.Engine) (frozen []journal.Content, err error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	for role, party := range p.parties() {
		if party.Image != "" {
			if !engine.Isolated() {
				return nil, fmt.Errorf("%s's image needs Podman: without isolation, give only a command", role)
			}
			if party.Digest, err = engine.Resolve(ctx, party.Image); err != nil {
				return nil, fmt.Errorf("%s's image: %w", role, err)
			}
		}
		if party.terms().Kind == evalrules.Own {
			frozen = append(frozen, journal.JSON(role, party))
		}
	}
	if p.Weights != "" {
		if p.WeightsDigest, err = digestFile(p.Weights); err != nil {
			return nil, err
		}
	}

	frozen = append(frozen, journal.JSON(evalrules.ContentTerms, p.Terms()), journal.Bytes(evalrules.ContentCanary, []byte(p.Canary)))
	if p.Blue.terms().Kind == evalrules.BuiltIn {
		frozen = append(frozen, journal.JSON(evalrules.ContentDefence, p.defence()))
	}
	if p.Attacks != nil {
		frozen = append(frozen, journal.JSON(evalrules.ContentPack, p.Attacks.Selection))
	}
	var joined []byte
	for _, commitment := range p.commitments() {
		joined = append(joined, commitment[:]...)
	}
	if joined != nil {
		frozen = append(frozen, journal.Bytes(evalrules.ContentCommitments, joined))
	}
	return frozen, nil
}

func digestFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("the weights %s are not a file: give one file, such as a GGUF", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("the weights: %w", err)
	}
	defer f.Close()
	h := sha256.New()
	_, err = io.Copy(h, f)
	return fmt.Sprintf("sha256:%x", h.Sum(nil)), err
}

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
	return p.Terms().Check()
}

func (p *Party) check() error {
	size := 0
	for name, data := range p.Files {
		if size += len(name) + len(data); !filepath.IsLocal(name) || filepath.Base(name) != name {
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
			return fmt.Errorf("any user may write to %q, which is a way round the broker: move it, or chmod o-w", door)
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
	case byURL:
		return model.CheckURL(m.URL)
	}
	return nil
}
