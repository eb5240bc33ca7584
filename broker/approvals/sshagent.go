// Package sshagent signs with an Ed25519 key that an ssh-agent holds, so that
// the key never enters hoplog. Call [FindSSHKey].
package approvals

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"example.com/hoplog/log/record"
)

// FindSSHKey returns a signer for the first of these verifier keys that the agent at
// $SSH_AUTH_SOCK holds.
func FindSSHKey(vkeys []string) (record.Signer, error) {
	var held []*agent.Key
	err := with(func(a agent.Agent) (err error) {
		held, err = a.List()
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, vkey := range vkeys {
		public, err := record.PublicKey(vkey)
		if err != nil {
			return nil, err
		}
		want, err := ssh.NewPublicKey(public)
		if err != nil {
			return nil, err
		}
		for _, key := range held {
			if bytes.Equal(key.Blob, want.Marshal()) {
				return &signer{vkey, want}, nil
			}
		}
	}
	return nil, errors.New("the ssh-agent holds no key that may sign this: add it with ssh-add")
}

func with(f func(agent.Agent) error) error {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return errors.New("no ssh-agent is running: SSH_AUTH_SOCK is not set")
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return fmt.Errorf("the ssh-agent does not answer: %w", err)
	}
	defer conn.Close()
	return f(agent.NewClient(conn))
}

type signer struct {
	vkey string
	key  ssh.PublicKey
}

func (s *signer) VKey() string { return s.vkey }

// Sign relies on RFC 8709: the blob of an ssh-ed25519 signature is the plain
// Ed25519 signature of the message.
func (s *signer) Sign(message []byte) (blob []byte, err error) {
	err = with(func(a agent.Agent) error {
		signature, err := a.Sign(s.key, message)
		if err != nil {
			return fmt.Errorf("the ssh-agent did not sign: %w", err)
		}
		blob = signature.Blob
		return s.key.Verify(message, signature)
	})
	return blob, err
}
