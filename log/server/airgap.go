package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/hoplog/log/server/internal/cosign"
	"example.com/hoplog/log/text"
	"example.com/hoplog/log/trust"
)

// Request returns the body of an add-checkpoint request for the log's head, to
// be carried to a witness that has no URL. old is the size that this witness
// last cosigned; nil means that of the published checkpoint, if such a witness
// cosigned it, and otherwise 0.
//
// The witnesses that have a URL cosign now, because by the time the answer
// comes back they may have moved on to a larger tree.
func (s *Server) Request(ctx context.Context, old *uint64) ([]byte, error) {
	p := s.publisher
	offline := func(w trust.Witness) bool { return w.URL == "" }
	if !slices.ContainsFunc(p.policy.Witnesses, offline) {
		return nil, errors.New("the trust file has no witness without a URL, so there is nobody to carry a request to")
	}
	t, err := p.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer t.unlock()
	if old == nil {
		old = new(uint64)
		saw := func(w trust.Witness) bool { return offline(w) && t.published.CosignedBy(w.Name) }
		if slices.ContainsFunc(p.policy.Witnesses, saw) {
			*old = t.published.Size
		}
	}
	if *old > t.head.Size {
		return nil, fmt.Errorf("the witness is at size %d, and the log holds %d: %w",
			*old, t.head.Size, cosign.ErrDiverged)
	}
	signed, shortfall := p.witnessed(ctx, t)
	cp, err := p.policy.Open(signed)
	if err != nil {
		return nil, cmp.Or(shortfall, err)
	}
	if !p.policy.Satisfied(func(w trust.Witness) bool { return offline(w) || cp.CosignedBy(w.Name) }) {
		return nil, fmt.Errorf("the trip would be in vain: %w", shortfall)
	}
	return cosign.Request(ctx, *old, signed, t.tree)
}

// Publish publishes the checkpoint in the first file, which is a request from
// [Server.Request] or a whole checkpoint, with the cosignatures found in all of them.
func (s *Server) Publish(ctx context.Context, files ...[]byte) (*trust.Checkpoint, error) {
	p := s.publisher
	cp, err := merge(p.policy, files)
	if err != nil {
		return nil, err
	}
	t, err := p.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer t.unlock()
	if cp.Origin != s.origin {
		return nil, fmt.Errorf("the checkpoint is of the log %s, and this is %s", cp.Origin, s.origin)
	}
	if err := t.tree.Extends(ctx, cp.Size, cp.Root); err != nil {
		return nil, fmt.Errorf("the checkpoint is not of this log's tree: %w", err)
	}
	if cp.Size < t.published.Size {
		return nil, fmt.Errorf("the checkpoint covers %d entries, and one of %d is published already",
			cp.Size, t.published.Size)
	}
	return cp, p.store(ctx, cp.Signed)
}

// merge returns one checkpoint with the cosignatures of all the files, if they make the quorum.
func merge(policy *trust.Policy, files [][]byte) (*trust.Checkpoint, error) {
	if len(files) == 0 {
		return nil, errors.New("there is no checkpoint to publish")
	}
	texts := make([]string, len(files))
	for i, file := range files {
		decoded, err := text.Decode(fmt.Sprint("file ", i+1), file, len(file))
		if err != nil {
			return nil, err
		}
		texts[i] = strings.TrimSpace(strings.ReplaceAll(string(decoded), "\r\n", "\n")) + "\n"
	}
	signed := texts[0]
	if strings.HasPrefix(signed, "old ") {
		_, signed, _ = strings.Cut(signed, "\n\n")
	}
	cp, err := policy.Open([]byte(signed))
	if err != nil {
		return nil, fmt.Errorf("the first file must hold the checkpoint: %w", err)
	}
	for _, w := range policy.Witnesses {
		line, err := cosign.Pick(policy, w, cp.Signed, strings.Join(texts[1:], ""))
		if err == nil && !cp.CosignedBy(w.Name) {
			cp, err = policy.Open(append(cp.Signed, line...))
			if err != nil {
				return nil, err
			}
		}
	}
	if !cp.Quorum {
		var missing []string
		for _, w := range policy.Witnesses {
			if !cp.CosignedBy(w.Name) {
				missing = append(missing, w.Name)
			}
		}
		return nil, fmt.Errorf("%w, which is %s: the files hold no cosignature on it by %s",
			cosign.ErrShort, policy.Describe(), strings.Join(missing, ", "))
	}
	return cp, nil
}
