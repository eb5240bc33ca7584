package trust

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxCheckpointSize bounds a signed checkpoint, in bytes.
	MaxCheckpointSize = 256 << 10
	// MaxSignatures bounds the signature lines of a checkpoint.
	MaxSignatures = 100
)

// A signedNote is split, not verified. Package note is not used here, because
// it accepts a repeated signature line and several spellings of one signature.
type signedNote struct {
	text       []byte
	signatures []signature
}

type signature struct {
	key  keyRef
	data []byte
}

func parseCheckpoint(signed []byte) (*Checkpoint, *signedNote, error) {
	c := &Checkpoint{Signed: slices.Clone(signed)}
	n, err := splitNote(signed)
	if err == nil {
		err = c.readText(string(n.text))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("malformed checkpoint: %w", err)
	}
	return c, n, nil
}

func splitNote(signed []byte) (*signedNote, error) {
	switch {
	case len(signed) > MaxCheckpointSize:
		return nil, fmt.Errorf("it has more than %d bytes", MaxCheckpointSize)
	case bytes.Contains(signed, []byte("\r\n")) || bytes.HasPrefix(signed, []byte("\ufeff")):
		return nil, errors.New("it has CRLF line ends or a byte order mark: copy it byte for byte, not through an editor")
	case !utf8.Valid(signed) || bytes.ContainsFunc(signed, func(r rune) bool { return r < ' ' && r != '\n' }):
		return nil, errors.New("it is not plain UTF-8 text")
	}
	end := bytes.Index(signed, []byte("\n\n"))
	if end < 0 || len(signed) == end+2 || !bytes.HasSuffix(signed, []byte("\n")) {
		return nil, errors.New("it does not end in an empty line, signature lines and a newline")
	}
	n := &signedNote{text: signed[:end+1]}
	for line := range strings.Lines(string(signed[end+2:])) {
		s, ok := parseSignature(strings.TrimSuffix(line, "\n"))
		switch {
		case !ok:
			return nil, fmt.Errorf("signature line %d is not of the form \"— name base64\"", len(n.signatures)+1)
		case slices.ContainsFunc(n.signatures, func(o signature) bool { return o.key == s.key }):
			return nil, fmt.Errorf("the signature by %.200q is repeated", s.key)
		case len(n.signatures) == MaxSignatures:
			return nil, fmt.Errorf("it has more than %d signatures", MaxSignatures)
		}
		n.signatures = append(n.signatures, s)
	}
	return n, nil
}

func parseSignature(line string) (signature, bool) {
	line, dashed := strings.CutPrefix(line, "— ")
	name, encoded, _ := strings.Cut(line, " ")
	data, ok := decodeBase64(encoded)
	odd := func(r rune) bool { return r == '+' || unicode.IsSpace(r) }
	if !dashed || !ok || len(data) <= 4 || name == "" || strings.ContainsFunc(name, odd) {
		return signature{}, false
	}
	return signature{keyRef{name, binary.BigEndian.Uint32(data)}, data[4:]}, true
}

func (c *Checkpoint) readText(text string) error {
	lines := strings.SplitN(text, "\n", 4)
	if len(lines) < 4 || lines[0] == "" {
		return errors.New("it does not start with an origin, a size and a root hash")
	}
	size, err := strconv.ParseUint(lines[1], 10, 63)
	if err != nil || strconv.FormatUint(size, 10) != lines[1] {
		return errors.New("its size is not a plain decimal number")
	}
	root, ok := decodeBase64(lines[2])
	if !ok || len(root) != len(c.Root) {
		return errors.New("its root hash is not 32 bytes in base64")
	}
	c.Origin = lines[0]
	c.Size = size
	c.Root = [32]byte(root)
	if size == 0 && c.Root != sha256.Sum256(nil) {
		return errors.New("its size is 0, but its root is not that of the empty tree")
	}
	return nil
}
