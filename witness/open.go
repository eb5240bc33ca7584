package witness

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	cosig "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// Open locks the state folder and reads what was cosigned before.
func Open(c Config) (*Witness, error) {
	if len(c.Keys) == 0 || len(c.Logs) == 0 {
		return nil, errors.New("a witness needs a key of its own and the key of at least one log")
	}
	w := &Witness{logs: map[string]*watchedLog{}, logger: cmp.Or(c.Logger, slog.New(slog.DiscardHandler))}
	var own []note.Verifier
	for i, key := range c.Keys {
		if slices.ContainsFunc(c.Keys[:i], func(k *Key) bool { return k.vkey == key.vkey }) {
			return nil, fmt.Errorf("the key %s is given twice", key.signer.Name())
		}
		w.signers, own = append(w.signers, key.signer), append(own, key.signer.Verifier())
	}
	for _, vkey := range slices.Compact(slices.Sorted(slices.Values(c.Logs))) {
		if err := w.watch(vkey); err != nil {
			return nil, err
		}
	}
	var err error
	w.store, err = openStore(c.Dir)
	if err != nil {
		return nil, err
	}
	for _, l := range w.logs {
		if err := w.restore(l, own); err != nil {
			w.Close()
			return nil, err
		}
	}
	w.route()
	return w, nil
}

// Close unlocks the state folder. Nothing is cosigned afterwards.
func (w *Witness) Close() error { return w.store.close() }

func (w *Witness) watch(vkey string) error {
	if strings.HasPrefix(vkey, "PRIVATE+KEY+") {
		return errors.New("a log's private key was given: a witness needs only the public half")
	}
	key, err := note.NewVerifier(vkey)
	if err != nil {
		// tlog-checkpoint recommends ML-DSA-44 for new logs.
		key, err = cosig.NewMLDSAVerifier(vkey)
		if err != nil {
			return fmt.Errorf("%.100q is not a log's public key, of the form origin+hash+data: "+
				"take it from the log line that hoplog trust prints", vkey)
		}
	}
	id := originID(key.Name())
	if w.logs[id] == nil {
		w.logs[id] = &watchedLog{origin: key.Name(), id: id}
	}
	w.logs[id].keys = append(w.logs[id].keys, key)
	return nil
}

// restore refuses damaged state: to start afresh would be to accept any fork.
func (w *Witness) restore(l *watchedLog, own []note.Verifier) error {
	cosigned, at, err := w.store.load(l.id)
	if err != nil || cosigned == nil {
		return err
	}
	latest, err := parseTree(cosigned)
	if err == nil {
		// Either side's key may have changed since, but not both at once.
		_, err = note.Open(cosigned, note.VerifierList(slices.Concat(l.keys, own)...))
	}
	if err == nil && latest.origin != l.origin {
		err = errors.New("it is for another log")
	}
	if err != nil {
		return fmt.Errorf("%s is damaged, or belongs to other keys (%w): replace it with the newest checkpoint "+
			"of %s that this witness cosigned", w.store.path(l.id), err, l.origin)
	}
	l.latest, l.cosigned, l.at = latest, cosigned, at
	return nil
}

// originID names a log in URLs and on disk.
func originID(origin string) string {
	sum := sha256.Sum256([]byte(origin))
	return hex.EncodeToString(sum[:])
}
