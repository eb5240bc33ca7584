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
// $SSH_AUTH_SOCK holds. The private key never enters hoplog.
func FindSSHKey(vkeys []string) (record.Signer, error) {
	var held []*agent.Key
	err := withAgent(func(a agent.Agent) (err error) {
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
				return &sshSigner{vkey, want}, nil
			}
		}
	}
	return nil, errors.New("the ssh-agent holds no key that may sign this: add it with ssh-add")
}

func withAgent(f func(agent.Agent) error) error {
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

type sshSigner struct {
	vkey string
	key  ssh.PublicKey
}

func (s *sshSigner) VKey() string { return s.vkey }

// Sign relies on RFC 8709: the blob of an ssh-ed25519 signature is the plain
// Ed25519 signature of the message.
func (s *sshSigner) Sign(message []byte) (blob []byte, err error) {
	err = withAgent(func(a agent.Agent) error {
		signature, err := a.Sign(s.key, message)
		if err != nil {
			return fmt.Errorf("the ssh-agent did not sign: %w", err)
		}
		blob = signature.Blob
		return s.key.Verify(message, signature)
	})
	return blob, err
}
