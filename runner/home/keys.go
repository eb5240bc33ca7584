package home

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
)

// The keys that a home makes for itself.
const (
	Log      = "log"      // signs the embedded log's checkpoints
	Recorder = "recorder" // signs each run's open and terminal leaves
	Reviewer = "reviewer" // releases the runs in which one person plays every role
)

const maxKeyFile = 16 << 10

const trustTemplate = `# The keys that a reviewer pins, as a C2SP tlog-policy. Nothing here is secret.
# To require a witness, add the line that "hoplog witness serve" prints,
# and put the witness's name in place of "none".
log %s
quorum none
`

// KeyFile returns the path of one of the home's private keys.
func (h *Home) KeyFile(name string) string { return h.Path("keys", name+".key") }

// Key returns one of the home's keys, and makes it on first use.
func (h *Home) Key(name string) (*record.Key, error) {
	if name == Log {
		return h.LogKey("")
	}
	if exists(h.KeyFile(name)) {
		return ReadKey(h.KeyFile(name))
	}
	if err := h.locked(func() error { return h.makeKey(name, name) }); err != nil {
		return nil, err
	}
	return ReadKey(h.KeyFile(name))
}

// LogKey returns the key of the home's log. On first use it makes the key,
// under the given origin or a random one, and a trust file that pins it.
func (h *Home) LogKey(origin string) (key *record.Key, err error) {
	if exists(h.KeyFile(Log)) && exists(h.TrustFile()) {
		return ReadKey(h.KeyFile(Log))
	}
	err = h.locked(func() error {
		if path := h.KeyFile(Log); !exists(path) && (exists(h.TrustFile()) || exists(h.LogDir())) {
			return fmt.Errorf("this home pins a log, but has no key for it at %s: "+
				"name the log's server with --log URL, or restore the key", path)
		}
		if origin == "" && h.ForgoesLog() {
			return errors.New("this home has no log of its own: name one with --log URL and --trust FILE, " +
				"which it then remembers, or make one with hoplog init --origin NAME")
		}
		if origin == "" {
			origin = "localhost/hoplog/" + strings.ToLower(rand.Text()[:12])
		}
		if err := h.makeKey(Log, origin); err != nil {
			return err
		}
		key, err = ReadKey(h.KeyFile(Log))
		if err != nil {
			return err
		}
		return writeNew(h.TrustFile(), fmt.Sprintf(trustTemplate, key.VKey()))
	})
	return key, err
}

func (h *Home) makeKey(file, name string) error {
	if exists(h.KeyFile(file)) {
		return nil
	}
	private, err := record.GenerateKey(name)
	if err != nil {
		return err
	}
	key, err := record.ParseKey(private)
	if err != nil {
		return err
	}
	return WriteKey(h.KeyFile(file), private, key.VKey())
}

// PublicFile returns where the public half of a key file is kept.
func PublicFile(keyFile string) string { return strings.TrimSuffix(keyFile, ".key") + ".pub" }

// WriteKey writes a new private key, and its public half beside it. It never
// overwrites either.
func WriteKey(path, private, vkey string) error {
	for _, name := range []string{path, PublicFile(path)} {
		if exists(name) {
			return fmt.Errorf("%s exists, and a key is never overwritten: choose another name", name)
		}
	}
	if err := writeNew(path, private+"\n"); err != nil {
		return err
	}
	return os.WriteFile(PublicFile(path), []byte(vkey+"\n"), 0o644)
}

// ReadKey reads a private key file.
func ReadKey(path string) (*record.Key, error) {
	data, err := text.Read(path, maxKeyFile)
	if err != nil {
		return nil, err
	}
	line := strings.TrimSpace(string(data))
	key, err := record.ParseKey(line)
	if _, notPublic := record.PublicKey(line); notPublic == nil {
		err = errors.New("this is a public key: name the private .key file")
	}
	if err != nil {
		return nil, fmt.Errorf("%s:1: %w", path, err)
	}
	return key, nil
}
