package api

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
)

// SignRelease signs the release of the run that the reviewer has just verified.
// It needs no server. It refuses all but a VALID report of a SEALED run.
func SignRelease(report *verifier.Report, reviewer record.Signer) (*Release, error) {
	switch {
	case report.Verdict != verifier.Valid:
		return nil, fmt.Errorf("the evidence is %s, so it is not released: %s", report.Verdict, report.Why())
	case report.State != record.Sealed:
		return nil, fmt.Errorf("the run is %s, and only a SEALED one can be released", report.State)
	case len(report.Withheld) > 0:
		return nil, errors.New("part of the evidence is withheld: release only what you could check in full")
	}
	hop, err := record.NewRelease(reviewer, report.Origin, report.Terminal, report.Checkpoint.Signed, time.Now())
	if err != nil {
		return nil, err
	}
	return &Release{hop.RawLeaf, hop.RawBody}, nil
}

// A Draft is a release that waits for a key held elsewhere, such as in a browser.
type Draft struct {
	Message  []byte // what the key must sign, with Ed25519
	unsigned *Release
}

// DraftRelease is the first half of [SignRelease], for the reviewer with this public key.
func DraftRelease(report *verifier.Report, vkey string) (*Draft, error) {
	absent := &absentKey{vkey: vkey}
	unsigned, err := SignRelease(report, absent)
	if err != nil {
		return nil, err
	}
	return &Draft{absent.message, unsigned}, nil
}

// Signed completes the release. The server checks the signature.
func (d *Draft) Signed(signature []byte) (*Release, error) {
	leaf, err := record.ParseLeaf(d.unsigned.Leaf)
	if err != nil {
		return nil, err
	}
	leaf.Signature = signature
	if len(signature) != ed25519.SignatureSize {
		return nil, fmt.Errorf("an Ed25519 signature has %d bytes", ed25519.SignatureSize)
	}
	return &Release{leaf.Append(nil), d.unsigned.Body}, nil
}

// An absentKey notes what it is asked to sign.
type absentKey struct {
	vkey    string
	message []byte
}

func (k *absentKey) VKey() string { return k.vkey }

func (k *absentKey) Sign(message []byte) ([]byte, error) {
	k.message = message
	return make([]byte, ed25519.SignatureSize), nil
}
