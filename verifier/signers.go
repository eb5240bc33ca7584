package verifier

import (
	"fmt"
	"slices"
	"strings"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

// A Signer is a key that the run relies on, with its role.
type Signer = replay.Signer

// CutRole splits a pin of the form ROLE=KEY. The role of a bare pin is empty.
func CutRole(pin string) (role, key string) {
	// A key's own name may hold an equals sign.
	if _, err := record.PublicKey(pin); err == nil {
		return "", pin
	}
	role, key, found := strings.Cut(pin, "=")
	role = strings.ToLower(strings.TrimSpace(role))
	if !found || !slices.Contains(replay.Roles, role) {
		return "", pin
	}
	return role, strings.TrimSpace(key)
}

// ErrPinForm says what a pin looks like.
var ErrPinForm = fmt.Errorf("a pin is KEY or ROLE=KEY, and the roles are %s", strings.Join(replay.Roles, ", "))

// pins are the reader's keys by role. The bare ones have the empty role.
type pins map[string][]string

func parsePins(values []string) (pins, error) {
	p := pins{}
	for _, value := range values {
		role, key := CutRole(value)
		if _, err := record.PublicKey(key); err != nil {
			return nil, fmt.Errorf("a signer to pin is %w; %w", err, ErrPinForm)
		}
		p[role] = append(p[role], key)
	}
	return p, nil
}

// signatures is what the hops so far say about who signed.
type signatures struct {
	// reviewer is the key that the open hop names, or reviewerErr says why it cannot be read.
	reviewer    *string
	reviewerErr error
	// unchecked holds, by role, the first hop with a signature that could not be checked.
	unchecked map[string]uint64
	// roles holds, by key, the roles in which it signed, in the order of the hops.
	roles map[string][]string
}

// checkSigner checks an open or a release leaf, which carries its own key.
func (v *verification) checkSigner(role string, leaf *record.Leaf) {
	if err := leaf.Verify(leaf.Key, v.Origin); err != nil {
		v.Fail(replay.Signers, "hop %d: %v", leaf.Seq, err)
		return
	}
	v.Signer(role, leaf.Key)
}

func (v *verification) readNamedReviewer(open *record.Hop) {
	if _, _, named := open.Find(record.ContentReviewer); named {
		key, err := open.Content(record.ContentReviewer)
		v.signatures.reviewer = new(string(key))
		v.signatures.reviewerErr = err
	}
}

// checkNamedReviewer holds a release to the key that the run was opened with.
func (v *verification) checkNamedReviewer(release *record.Leaf) {
	s := &v.signatures
	switch {
	case s.reviewer == nil:
	case s.reviewerErr != nil:
		// No audience is kept from the reviewer's name, so no allowance excuses its absence.
		v.Missing(replay.Signers, "the release cannot be held to the named reviewer: %v", s.reviewerErr)
	case *s.reviewer != release.Key:
		v.Fail(replay.Signers, "released by %s, but the run names the reviewer %.200s", release.Key, *s.reviewer)
	}
}

// noteSigner comes after the run's rules, which check approvals and mandates.
func (v *verification) noteSigner(hop *record.Hop) {
	if signer := v.TakeSigner(); signer != nil {
		v.report.SignedBy[hop.Leaf.Seq] = *signer
		return
	}
	var role string
	_, _, mandated := hop.Find(agentrules.ContentMandate)
	switch kind := hop.Body.Kind; {
	case kind == record.KindFreeze && mandated:
		role = replay.MandateSigner
	case kind == record.KindApproval:
		role = replay.Approver
	case kind == replay.KindReceipts:
		role = replay.ReceiptsRole(hop)
	default:
		return
	}
	if _, known := v.signatures.unchecked[role]; !known {
		v.signatures.unchecked[role] = hop.Leaf.Seq
	}
}

// checkPins compares the keys that signed with those that the reader pinned.
func (v *verification) checkPins() {
	roles := v.signatures.roles
	for _, s := range v.Signers {
		roles[s.Key] = append(roles[s.Key], s.Role)
	}
	idle := slices.DeleteFunc(slices.Clone(v.pins[""]), func(key string) bool { return roles[key] != nil })
	var pinned, unpinned []string
	for _, s := range v.Signers {
		if v.isPinned(s, len(idle) > 0) {
			pinned = append(pinned, s.Role+" "+record.KeyName(s.Key))
			continue
		}
		entry := s.Role + " " + s.Key
		if first := roles[s.Key][0]; first != s.Role {
			entry += " (the key of the " + first + ")"
		}
		unpinned = append(unpinned, entry)
		if keys := v.pins[s.Role]; len(keys) > 0 {
			v.Fail(replay.Signers, "the %s is not the pinned %s", entry, strings.Join(keys, " or "))
		}
	}
	// One who pins an auditor must not be told VALID of somebody else's release.
	// An idle bare pin is fine while no other key can stand in its place.
	if len(idle) > 0 && len(unpinned) > 0 {
		v.Fail(replay.Signers, "the pinned key %s signed nothing here; instead: %s",
			strings.Join(idle, ", "), strings.Join(unpinned, ", "))
	}
	v.checkAbsentSigners(len(idle) > 0)
	switch {
	case len(unpinned) > 0:
		v.Weak(replay.Signers, "not pinned: %s", strings.Join(unpinned, ", "))
	case len(pinned) > 0 && len(idle) > 0:
		v.Pass(replay.Signers, "all pinned: %s; %s signed nothing here", strings.Join(pinned, ", "), strings.Join(idle, ", "))
	case len(pinned) > 0:
		v.Pass(replay.Signers, "all pinned: %s", strings.Join(pinned, ", "))
	}
}

// isPinned reports whether the reader vouches for a key in this role.
//
// A pin with a role settles that role. A bare pin covers a key's first role.
// It covers a later one too, unless the key is the recorder's, which cannot
// check itself, or another bare pin is idle and may be meant for that role.
func (v *verification) isPinned(s Signer, anyIdle bool) bool {
	if keys := v.pins[s.Role]; len(keys) > 0 {
		return slices.Contains(keys, s.Key)
	}
	if !slices.Contains(v.pins[""], s.Key) {
		return false
	}
	first := v.signatures.roles[s.Key][0]
	return first == s.Role || first != replay.Recorder && !anyIdle
}

// pinsRole reports whether the reader expects a signature in a role, or vouches for each key that made one.
func (v *verification) pinsRole(role string) bool {
	pinned := false
	for _, s := range v.Signers {
		if s.Role != role {
			continue
		}
		pinned = v.isPinned(s, false)
		if !pinned {
			break
		}
	}
	return pinned || len(v.pins[role]) > 0
}

// checkAbsentSigners finds the roles whose signature the reader expects and did not get.
func (v *verification) checkAbsentSigners(anyIdle bool) {
	for _, role := range replay.Roles {
		seq, unchecked := v.signatures.unchecked[role]
		pinned := len(v.pins[role]) > 0
		signed := slices.ContainsFunc(v.Signers, func(s Signer) bool { return s.Role == role })
		// No action may have needed an approval, and only a sealed run can be released.
		optional := role == replay.Approver || role == replay.Reviewer && v.ending == record.Failed
		switch {
		case unchecked && (pinned || anyIdle):
			// The key that cannot be seen may be the one that would fail the check.
			v.Missing(replay.Signers, "the %s's signature in hop %d was not checked, so it may be a stranger's", role, seq)
		case unchecked:
			v.Weak(replay.Signers, "the %s's signature in hop %d was not checked", role, seq)
		case pinned && !signed && !optional:
			v.Missing(replay.Signers, "a key is pinned as %s, and nobody signed in that role", role)
		}
	}
}
