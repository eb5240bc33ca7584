package gate

import (
	"crypto/sha256"
	"hash"
	"strings"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// maxRead bounds the part of a reply that is read for advice, and a compressed reply that is searched.
const maxRead = 8 << 20

// A recording turns a reply or a file into content, with its secrets hidden.
type recording struct {
	gate     *Gate
	response agentrules.Response
	hop      *secrets.Hop
	hiding   *secrets.Writer // writes to stored
	stored   *storedContent

	// A compressed reply can be searched only whole, so it is held until it ends or grows too long.
	compressed bool
	held       []byte

	isReply bool
	advised int    // how much has been read for advice
	recent  []byte // the end of that
}

// storedContent is what a recording keeps, with its size and, for a file, its digest.
type storedContent struct {
	*journal.Stream
	size uint64
	sum  hash.Hash
}

func (s *storedContent) Write(b []byte) (int, error) {
	s.size += uint64(len(b))
	if s.sum != nil {
		s.sum.Write(b)
	}
	return s.Stream.Write(b)
}

func (s *storedContent) digest() record.Hash { return record.Hash(s.sum.Sum(nil)) }

// newRecording starts a reply or a file, whose content has this name.
func (g *Gate) newRecording(name string, status int, header map[string][]string) *recording {
	valid := make(map[string][]string, len(header))
	for key, values := range header {
		key = validText(key)
		for _, value := range values {
			valid[key] = append(valid[key], strings.ToValidUTF8(value, "\ufffd"))
		}
	}
	r := &recording{
		gate: g, hop: g.secrets.NewHop(), stored: &storedContent{Stream: g.journal.NewStream(name)},
		compressed: policy.Compressed(valid), isReply: name == agentrules.ContentReply,
	}
	r.response = agentrules.Response{Status: status, Header: r.hop.Header(valid)}
	r.hiding = r.hop.Writer(r.stored)
	if name == agentrules.ContentFile {
		r.stored.sum = sha256.New()
	}
	return r
}

// Write records the next bytes.
func (r *recording) Write(b []byte) (int, error) {
	r.advise(b)
	switch {
	case r.response.Unsearched:
		return r.stored.Write(b)
	case !r.compressed:
		return r.hiding.Write(b)
	}
	r.held = append(r.held, b...)
	if len(r.held) <= maxRead {
		return len(b), nil
	}
	_, err := r.stored.Write(r.held)
	r.held = nil
	r.response.Unsearched = true
	return len(b), err
}

// whole records a body that is all in memory, in place of Write.
func (r *recording) whole(body []byte) {
	r.advise(body)
	if r.compressed {
		r.held = body
		return
	}
	r.stored.Write(r.hop.Bytes(body)) // an error stays with the stream
}

// advise scores the next bytes of a reply, with enough before them to catch a
// phrase that two writes share. It cannot wait for the end of a stream: the
// agent may act on the start.
func (r *recording) advise(b []byte) {
	const overlap = 256
	if r.gate.adviser == nil || !r.isReply || len(b) == 0 {
		return
	}
	r.advised += len(b)
	if r.compressed || r.advised > maxRead {
		r.gate.adviser.Unread()
		return
	}
	r.recent = append(r.recent, b...)
	r.gate.adviser.Read(r.recent)
	r.recent = append([]byte(nil), r.recent[max(len(r.recent)-overlap, 0):]...)
}

// body ends the recording, and returns what it kept.
func (r *recording) body() (journal.Content, error) {
	// An error in either write stays with the stream.
	if len(r.held) > 0 {
		hidden, searched := r.hop.Compressed(r.held)
		r.response.Unsearched = !searched
		r.stored.Write(hidden)
	}
	r.hiding.Close()
	return r.stored.Finish()
}

// finish ends a reply, and returns its response, its body and the values hidden in them.
func (r *recording) finish() ([]journal.Content, error) {
	body, err := r.body()
	return append(r.hop.Content(), journal.JSON(agentrules.ContentResponse, r.response), body), err
}

// discard drops what was written. After body or finish it does nothing.
func (r *recording) discard() { r.stored.Discard() }
