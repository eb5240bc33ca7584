package trust

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// sshPrefix is the RFC 8709 wire form of an Ed25519 key, up to its 32 bytes.
const sshPrefix = "\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"

// FromSSH turns a line of an OpenSSH .pub file into a verifier key, named
// after the line's comment.
func FromSSH(line string) (string, error) {
	if fields := strings.Fields(line); len(fields) >= 2 {
		blob, _ := base64.StdEncoding.DecodeString(fields[1])
		if public, ok := bytes.CutPrefix(blob, []byte(sshPrefix)); ok && len(public) == ed25519.PublicKeySize {
			name := strings.Map(func(r rune) rune {
				if r <= ' ' || r > '~' || r == '+' {
					return '-'
				}
				return r
			}, strings.Join(fields[2:], " "))
			if name == "" {
				name = "ssh"
			}
			return note.NewEd25519VerifierKey(name, public)
		}
	}
	return "", errors.New("only SSH keys of the type ssh-ed25519 can sign: make one with ssh-keygen -t ed25519")
}

// SignerKey returns the verifier key in the text of a .pub file, whether
// hoplog keygen or ssh-keygen wrote it. It does not check the key itself.
func SignerKey(text string) (string, error) {
	if text = strings.TrimSpace(text); strings.Contains(text, " AAAA") {
		return FromSSH(text)
	}
	return text, nil
}
