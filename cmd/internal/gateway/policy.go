package gateway

import (
	"bytes"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
	"example.com/hoplog/verifier/rules/policy"
)

// policyEvery is the time between two looks at the policy's file.
const policyEvery = 250 * time.Millisecond

// A policyFile follows the policy on disk. It is safe for concurrent use.
type policyFile struct {
	path   string
	logger *slog.Logger
	base   gate.Config // all of the terms but the policy

	inForce atomic.Pointer[policy.Policy]
	refused condition

	mu           sync.Mutex
	seen, judged policyText // at the last look, and at the last attempt to use it
}

// A policyText is what a file held, or why it could not be read.
type policyText struct{ data, problem string }

func (f *policyFile) read() (policyText, error) {
	data, err := text.ReadBytes(f.path, policy.MaxFile)
	if err != nil {
		return policyText{problem: err.Error()}, err
	}
	return policyText{data: string(data)}, nil
}

// load returns the first terms.
func (f *policyFile) load() (*Terms, error) {
	p, err := input.LoadPolicy(f.path)
	if err != nil {
		return nil, err
	}
	return f.adopt(p), nil
}

func (f *policyFile) adopt(p *policy.Policy) *Terms {
	for _, warning := range p.Warnings() {
		f.logger.Warn(text.Line(warning))
	}
	f.inForce.Store(p)
	config := f.base
	config.Policy = p
	return &Terms{Gate: &config}
}

// poll takes up a change once two looks agree, since half of a policy may be a valid and weaker one.
func (f *policyFile) poll(use func(*Terms)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, err := f.read()
	settled := now == f.seen
	f.seen = now
	if settled && now != f.judged {
		f.judge(now, err, use)
	}
}

func (f *policyFile) reload(use func(*Terms)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, err := f.read()
	f.judge(now, err, use)
}

// judge puts a text in force if it is a good policy, and another one. The caller holds mu.
func (f *policyFile) judge(now policyText, err error, use func(*Terms)) {
	f.judged = now
	var p *policy.Policy
	if err == nil {
		p, err = input.ParsePolicy(f.path, []byte(now.data))
	}
	f.refused.set(err)
	if err != nil {
		f.logger.Error("the policy is refused, and the one before it holds", "error", err)
		return
	}
	if !bytes.Equal(p.Freeze(), f.inForce.Load().Freeze()) {
		use(f.adopt(p))
		f.logger.Info("the policy has changed, so each session goes on in a new run")
	}
}
