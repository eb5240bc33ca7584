// Package forge plays a dishonest recorder and log that hold the real keys, so
// that tests can sign consistent lies. Call [New], add hops, then [Run.Bundle].
//
// Left alone it is honest: it chains and signs every hop and cites the
// checkpoints that a run must wait for. The same seed gives the same bytes. It
// panics where a real recorder would return an error.
package forge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/bundle"
)

// Content is a hop's content by name. A value is a string or []byte, taken as
// it is; an [Opened]; or anything else, which is encoded as JSON. Content over
// [record.MinBlob] is a blob. Hidden fields are withheld.
type Content map[string]any

// Opened is content under a chosen nonce.
type Opened struct {
	Nonce record.Nonce
	Data  []byte
}

// A Hop is one step. From and To default to "recorder", and Time to the run's clock.
type Hop struct {
	From, To, Kind, Decision string
	Ref                      uint64
	Content                  Content
	Awaited                  *record.Awaited
	Time                     time.Time
}

// A Run is a run being forged.
type Run struct {
	// PlanTag is the plan that the open leaf is to name, and Plan the one that its hop is to hold.
	PlanTag record.PlanTag
	Plan    []byte

	ID       record.RunID
	Origin   string
	Log      *Log
	Recorder *record.Key
	Reviewer *record.Key
	// Now is the run's clock. Each hop moves it on by a millisecond.
	Now time.Time
	// Hops are what the bundle will hold. Edit them to tamper after the fact.
	Hops   []*record.Hop
	Blobs  map[record.Hash][]byte
	Anchor *bundle.Anchor
	// Format2 makes the bundle store repeated content once.
	Format2 bool

	// The hooks, if set, change the next hop at one stage, and are then cleared.
	EditBody    func(*record.Body)
	EditRawBody func([]byte) []byte
	EditLeaf    func(*record.Leaf) // before it is signed
	EditSigned  func(*record.Leaf)

	random *rand.ChaCha8
	nonce  record.Nonce
}

// Subject is the subject of every forged run.
const Subject = "forged"

// start is the time at which each forged run's clock starts.
var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// New returns a run that has been opened, in a log of its own.
func New(seed uint64) *Run {
	r := Unopened(seed)
	r.Open(record.Setting{})
	return r
}

// Unopened is [New] before the open hop.
func Unopened(seed uint64) *Run {
	r := &Run{
		random: rand.NewChaCha8(sha256.Sum256(must(json.Marshal(seed)))),
		Now:    start,
		Blobs:  make(map[record.Hash][]byte),
	}
	r.Log = NewLog(r.Key("log.example/forged"))
	r.Recorder = r.Key("recorder")
	r.Reviewer = r.Key("reviewer")
	r.nonce = r.Nonce()
	r.ID = record.NewRunID(r.Recorder.VKey(), r.nonce)
	r.Origin = r.Log.Origin
	return r
}

// Key returns a new key from the run's seed.
func (r *Run) Key(name string) *record.Key { return must(record.ParseKey(r.KeyText(name))) }

// KeyText is [Run.Key] as the text of a private key.
func (r *Run) KeyText(name string) string {
	seed := r.Nonce()
	skey, _, err := note.GenerateKey(bytes.NewReader(seed[:]), name)
	return must(skey, err)
}

// Nonce returns a new nonce from the run's seed.
func (r *Run) Nonce() (n record.Nonce) {
	r.random.Read(n[:])
	return n
}

// Trust pins the run's log, with no witness.
func (r *Run) Trust() *trust.Policy { return must(trust.FromKey(r.Log.Key.VKey())) }

// Open adds the open hop.
func (r *Run) Open(setting record.Setting) { r.OpenWith(Content{record.ContentSetting: setting}) }

// OpenWith adds an open hop with any content.
func (r *Run) OpenWith(content Content) {
	subject := Subject
	if r.PlanTag != (record.PlanTag{}) {
		subject = r.PlanTag.On(Subject)
	}
	if r.Plan != nil {
		content[record.ContentPlan] = r.Plan
	}
	r.add(record.Leaf{Class: record.ClassOpen, Nonce: r.nonce, Key: r.Recorder.VKey(), Subject: subject},
		Hop{Kind: record.KindOpen, Content: content})
}

// Freeze adds the freeze hop, with the name of its rules and any other content.
func (r *Run) Freeze(rules string, content Content) uint64 {
	all := Content{record.ContentRules: rules}
	maps.Copy(all, content)
	return r.Add(Hop{Kind: record.KindFreeze, Content: all})
}

// Start adds the start hop.
func (r *Run) Start() uint64 { return r.Add(Hop{Kind: record.KindStart}) }

// Add adds a hop and returns its sequence number.
func (r *Run) Add(hop Hop) uint64 { return r.add(record.Leaf{Class: record.ClassHop}, hop) }

// Await returns the log's checkpoint now, as evidence that hop seq is in it.
func (r *Run) Await(seq uint64) *record.Awaited {
	return &record.Awaited{Seq: seq, Checkpoint: r.Log.Checkpoint()}
}

// Seal ends the run as SEALED.
func (r *Run) Seal() { r.End(record.Sealed, nil) }

// Fail ends the run as FAILED.
func (r *Run) Fail(reason string) { r.End(record.Failed, Content{record.ContentReason: reason}) }

// End adds a terminal hop.
func (r *Run) End(state record.State, content Content) {
	r.add(record.Leaf{Class: record.ClassTerminal, State: state}, Hop{Kind: record.KindTerminal, Content: content})
}

// Release adds the reviewer's release.
func (r *Run) Release() {
	r.add(record.Leaf{Class: record.ClassRelease, Key: r.Reviewer.VKey()},
		Hop{From: "reviewer", Kind: record.KindRelease})
}

// Noise logs other people's entries.
func (r *Run) Noise(entries int) {
	for range entries {
		n := r.Nonce()
		r.Log.Add(n[:])
	}
}

// Withhold takes the named content out of every hop of a kind.
func (r *Run) Withhold(kind, name string) {
	for _, hop := range r.Hops {
		for i, c := range hop.Body.Content {
			if hop.Body.Kind == kind && c.Name == name {
				hop.Openings[i] = record.Opening{}
			}
		}
	}
}

func (r *Run) add(leaf record.Leaf, step Hop) uint64 { return r.chain(leaf, r.body(step)) }

func mustBeCited(hop *record.Hop) bool {
	kind := hop.Body.Kind
	return kind == record.KindOpen || kind == record.KindFreeze || kind == record.KindTerminal
}

// chain gives a hop its leaf, signs that if its class is signed, and logs it.
func (r *Run) chain(leaf record.Leaf, hop *record.Hop) uint64 {
	leaf.Recorder = record.NewKeyID(r.Recorder.VKey())
	leaf.Run = r.ID
	if n := len(r.Hops); n > 0 {
		last := r.Hops[n-1]
		leaf.Seq = last.Leaf.Seq + 1
		leaf.Prev = record.LeafHash(last.RawLeaf)
		if hop.Body.Awaited == nil && mustBeCited(last) {
			hop.Body.Awaited = r.Await(last.Leaf.Seq)
		}
	}
	once(&r.EditBody, &hop.Body)
	hop.RawBody = hop.Body.Append(nil)
	if r.EditRawBody != nil {
		hop.RawBody = r.EditRawBody(hop.RawBody)
		r.EditRawBody = nil
	}
	leaf.Body = sha256.Sum256(hop.RawBody)
	once(&r.EditLeaf, &leaf)
	if leaf.Class != record.ClassHop {
		signer := r.Recorder
		if leaf.Class == record.ClassRelease {
			signer = r.Reviewer
		}
		must(0, leaf.Sign(signer, r.Origin))
	}
	once(&r.EditSigned, &leaf)
	hop.Leaf = leaf
	hop.RawLeaf = leaf.Append(nil)
	hop.Index = r.Log.Add(hop.RawLeaf)
	r.Hops = append(r.Hops, hop)
	return leaf.Seq
}

func (r *Run) body(step Hop) *record.Hop {
	r.Now = r.Now.Add(time.Millisecond)
	salt := r.Nonce()
	hop := &record.Hop{Body: record.Body{
		Salt: [16]byte(salt[:]), Time: cmp.Or(step.Time, r.Now), Kind: step.Kind, Decision: step.Decision,
		From: cmp.Or(step.From, "recorder"), To: cmp.Or(step.To, "recorder"), Ref: step.Ref, Awaited: step.Awaited,
	}}
	for _, name := range slices.Sorted(maps.Keys(step.Content)) {
		opened := Opened{Nonce: r.Nonce()}
		switch v := step.Content[name].(type) {
		case Opened:
			opened = v
		case string:
			opened.Data = []byte(v)
		case []byte:
			opened.Data = v
		default:
			opened.Data = must(json.Marshal(v, json.Deterministic(true)))
		}
		c := record.Commitment{Name: name, Hash: record.Commit(opened.Nonce, opened.Data)}
		opening := record.Opening{
			Form: record.Inline, Nonce: opened.Nonce, Size: uint64(len(opened.Data)), Data: opened.Data,
		}
		if c.Hidden() {
			opening = record.Opening{}
		} else if opening.Size > record.MinBlob {
			r.Blobs[c.Hash] = opened.Data
			opening.Form = record.Blob
			opening.Data = nil
		}
		hop.Body.Content = append(hop.Body.Content, c)
		hop.Openings = append(hop.Openings, opening)
	}
	return hop
}

// Bundle returns the bundle of Hops, with honest proofs from the log as it is now.
func (r *Run) Bundle() []byte {
	var out bytes.Buffer
	must(0, bundle.Export(context.Background(), &out, bundle.Source{
		Checkpoint: must(trust.Peek(r.Log.Checkpoint())), Tree: r.Log, Anchor: r.Anchor, Format1: !r.Format2,
		Hops: func(visit func(*record.Hop) error) error {
			for _, hop := range r.Hops {
				if err := visit(hop); err != nil {
					return err
				}
			}
			return nil
		},
		Blob: func(commitment record.Hash) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(r.Blobs[commitment])), nil
		},
	}))
	return out.Bytes()
}

func once[T any](hook *func(T), value T) {
	if *hook != nil {
		(*hook)(value)
		*hook = nil
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
