package witness

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	cosig "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// Create makes the state of a new witness. Call it once for a key: a witness
// that starts afresh would cosign a fork of any log that it knew.
func Create(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("making the state folder: %w", err)
	}
	return createStore(dir)
}

// Open locks the state folder and reads what was cosigned before.
func Open(c Config) (*Witness, error) {
	if len(c.Keys) == 0 {
		return nil, errors.New("a witness needs a key of its own")
	}
	w := &Witness{logs: map[string]*watchedLog{}, logger: cmp.Or(c.Logger, slog.New(slog.DiscardHandler))}
	for i, key := range c.Keys {
		if slices.ContainsFunc(c.Keys[:i], func(k *Key) bool { return k.vkey == key.vkey }) {
			return nil, fmt.Errorf("the key %s is given twice", key.signer.Name())
		}
		w.signers = append(w.signers, key.signer)
		w.own = append(w.own, key.verifier)
	}
	configured := map[string]*watchedLog{}
	for _, log := range c.Logs {
		origin, vkey := splitLog(log)
		if err := addKey(configured, origin, vkey); err != nil {
			return nil, err
		}
	}
	var err error
	w.store, err = openStore(c.Dir)
	if err != nil {
		return nil, err
	}
	if err := w.load(configured); err != nil {
		w.Close()
		return nil, err
	}
	w.route()
	return w, nil
}

// load serves the configured logs, and then the other ones that lists have added.
func (w *Witness) load(configured map[string]*watchedLog) (err error) {
	if err := w.serve(configured); err != nil {
		return err
	}
	w.discovered, err = w.store.loadDiscovered()
	if err != nil {
		return err
	}
	return w.serve(w.newLogs(w.discovered))
}

// Close unlocks the state folder. Nothing is cosigned afterwards.
func (w *Witness) Close() error { return w.store.close() }

// splitLog reads VKEY, or ORIGIN=VKEY.
func splitLog(log string) (origin, vkey string) {
	for rest := log; ; {
		if key, err := logVerifier(rest); err == nil {
			return cmp.Or(strings.TrimSuffix(strings.TrimSuffix(log, rest), "="), key.Name()), rest
		}
		// An origin and a key may both hold "=", so only the key's hash shows where it starts.
		_, after, found := strings.Cut(rest, "=")
		if !found {
			return log, log
		}
		rest = after
	}
}

func logVerifier(vkey string) (note.Verifier, error) {
	if strings.Contains(vkey, "PRIVATE+KEY+") {
		return nil, errors.New("a log's private key was given: a witness needs only the public half")
	}
	if key, err := note.NewVerifier(vkey); err == nil {
		return key, nil
	}
	// tlog-checkpoint recommends ML-DSA-44 for new logs. The library ignores the hash that is written.
	key, err := cosig.NewMLDSAVerifier(vkey)
	if err == nil && strings.HasPrefix(vkey, fmt.Sprintf("%s+%08x+", key.Name(), key.KeyHash())) {
		return key, nil
	}
	return nil, fmt.Errorf("%.100q is not a log's public key, of the form origin+hash+data: "+
		"take it from the log line that hoplog trust prints", vkey)
}

// addKey adds a key to the log of this origin, and the log to logs if need be.
func addKey(logs map[string]*watchedLog, origin, vkey string) error {
	key, err := logVerifier(vkey)
	if err := cmp.Or(err, checkOrigin(origin)); err != nil {
		return err
	}
	id := originID(origin)
	if logs[id] == nil {
		logs[id] = &watchedLog{origin: origin, id: id}
	}
	if l := logs[id]; !slices.Contains(l.vkeys, vkey) {
		l.vkeys = append(l.vkeys, vkey)
		l.keys = append(l.keys, key)
	}
	return nil
}

// serve starts to take checkpoints of these logs, from where their state left off.
func (w *Witness) serve(logs map[string]*watchedLog) error {
	for _, l := range logs {
		if err := w.restore(l); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.Copy(w.logs, logs)
	return nil
}

// log returns nil for a log that the witness does not serve.
func (w *Witness) log(id string) *watchedLog {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.logs[id]
}

// Len returns the number of logs that the witness serves.
func (w *Witness) Len() int { return len(w.allLogs()) }

func (w *Witness) allLogs() []*watchedLog {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return slices.Collect(maps.Values(w.logs))
}

// restore refuses damaged state: to start afresh would be to accept any fork.
func (w *Witness) restore(l *watchedLog) error {
	cosigned, at, err := w.store.load(l.id)
	if err != nil || cosigned == nil {
		return err
	}
	latest, err := parseTree(cosigned)
	if err == nil {
		// Either side's key may have changed since, but not both at once.
		_, err = note.Open(cosigned, note.VerifierList(slices.Concat(l.keys, w.own)...))
	}
	if err == nil && latest.origin != l.origin {
		err = errors.New("it is for another log")
	}
	if err != nil {
		return fmt.Errorf("%s is damaged, or belongs to other keys (%w): replace it with the newest checkpoint "+
			"of %s that this witness cosigned", w.store.path(l.id), err, l.origin)
	}
	l.latest = latest
	l.cosigned = cosigned
	l.at = at
	return nil
}

// originID names a log in URLs and on disk.
func originID(origin string) string {
	sum := sha256.Sum256([]byte(origin))
	return hex.EncodeToString(sum[:])
}
