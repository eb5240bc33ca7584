package witness

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

const (
	// MaxRequestSize bounds a request, in bytes. It has room for the sixteen
	// post-quantum signatures that signed-note asks a verifier to accept.
	MaxRequestSize = 128 << 10

	maxProofLines = 63
)

// A request is the body of add-checkpoint. Nothing in it is authenticated.
type request struct {
	oldSize uint64
	proof   [][]byte
	signed  []byte
	tree
}

// A tree is the first three lines of a checkpoint.
type tree struct {
	origin string
	size   uint64
	root   [sha256.Size]byte
}

func parseRequest(body []byte) (*request, error) {
	if bytes.Contains(body, []byte("\r\n")) || bytes.HasPrefix(body, []byte("\ufeff")) {
		return nil, errors.New("the request has CRLF line ends or a byte order mark: copy it byte for byte")
	}
	head, signed, split := bytes.Cut(body, []byte("\n\n"))
	lines := strings.SplitN(string(head), "\n", maxProofLines+2)
	digits, old := strings.CutPrefix(lines[0], "old ")
	size, ok := parseSize(digits)
	switch {
	case !split || !old || !ok:
		return nil, errors.New(`a request is "old SIZE", proof lines, an empty line and a checkpoint, in UTF-8`)
	case len(lines) > 1+maxProofLines:
		return nil, fmt.Errorf("a proof has at most %d lines", maxProofLines)
	}
	r := &request{oldSize: size, signed: signed}
	for i, line := range lines[1:] {
		hash, ok := parseHash(line)
		if !ok {
			return nil, fmt.Errorf("line %d of the request is not a 32-byte hash in base64", i+2)
		}
		r.proof = append(r.proof, hash[:])
	}
	var err error
	r.tree, err = parseTree(signed)
	return r, err
}

func parseTree(signed []byte) (tree, error) {
	end := bytes.LastIndex(signed, []byte("\n\n"))
	text := string(signed[:end+1])
	lines := strings.SplitN(text, "\n", 4)
	if len(lines) < 4 || lines[0] == "" || strings.Contains(text, "\n\n") {
		return tree{}, errors.New("a checkpoint is an origin, a size, a root hash, one empty line and signatures")
	}
	size, ok := parseSize(lines[1])
	if !ok {
		return tree{}, errors.New("the checkpoint's size is not a plain decimal number")
	}
	root, ok := parseHash(lines[2])
	if !ok {
		return tree{}, errors.New("the checkpoint's root is not a 32-byte hash in base64")
	}
	return tree{lines[0], size, root}, nil
}

func parseSize(digits string) (uint64, bool) {
	n, err := strconv.ParseUint(digits, 10, 63)
	return n, err == nil && strconv.FormatUint(n, 10) == digits
}

func parseHash(text string) (hash [sha256.Size]byte, ok bool) {
	data, _ := base64.StdEncoding.DecodeString(text)
	copy(hash[:], data)
	return hash, base64.StdEncoding.EncodeToString(hash[:]) == text
}

// allVerify closes a gap in [note.Open], which skips every line after the first
// from one key. It reports whether such lines merely repeat the verified one.
func allVerify(signed []byte, n *note.Note) bool {
	for _, good := range n.Sigs {
		for line := range strings.Lines(string(signed[len(n.Text)+1:])) {
			encoded, named := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "— "+good.Name+" ")
			if named && encoded != good.Base64 && keyID(encoded) == good.Hash {
				return false
			}
		}
	}
	return true
}

// keyID reads the start of a signature that [note.Open] has found well formed.
func keyID(encoded string) uint32 {
	data, _ := base64.StdEncoding.DecodeString(encoded)
	return binary.BigEndian.Uint32(data)
}
