package vectors

import (
	"fmt"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/internal/forge"
)

// The hops of a stream, by sequence number.
const (
	hopOpen = iota
	hopFreeze
	hopStart
	hopFirst
	hopMiddle
	hopLast
	hopTerminal
	hopRelease
)

// steps are the hops of a released stream of three events, among other people's entries.
func (s *scene) steps() []func() {
	event := func(n int) func() {
		return func() {
			s.event(fmt.Sprintf(`{"n":%d}`, n))
			s.Noise(n)
		}
	}
	return []func(){
		func() { s.Noise(5); s.Open(record.Setting{}) },
		func() { s.Freeze("events/1", nil); s.Noise(2) },
		func() { s.Start() },
		event(1), event(2), event(3),
		s.Seal,
		func() { s.Release(); s.Noise(4) },
	}
}

// play adds the stream's hops from one up to and including another.
func (s *scene) play(from, to int) {
	for _, step := range s.steps()[from : to+1] {
		step()
	}
}

// released plays the whole stream.
func (s *scene) released() { s.play(hopOpen, hopRelease) }

// releasedWith plays the whole stream, and calls before just ahead of one hop.
func (s *scene) releasedWith(hop int, before func()) {
	s.play(hopOpen, hop-1)
	before()
	s.play(hop, hopRelease)
}

func (s *scene) event(content any) {
	s.Add(forge.Hop{From: "source", Kind: "event", Content: forge.Content{"event": content}})
}

// omit leaves hops out of the bundle. They stay in the log, and in the proof.
func (s *scene) omit(from, to int) { s.Hops = slices.Delete(s.Hops, from, to+1) }

// witnessedBy makes the log's checkpoints cosigned, and returns trust lines that name them w0, w1 and so on.
func (s *scene) witnessedBy(witnesses ...*forge.Witness) string {
	for _, w := range witnesses {
		s.Log.Cosigners = append(s.Log.Cosigners, w)
	}
	return s.pinning(witnesses...)
}

// pinning returns the trust lines of the log and of witnesses, which need not have cosigned.
func (s *scene) pinning(witnesses ...*forge.Witness) string {
	lines := "log " + s.Log.Key.VKey() + "\n"
	for i, w := range witnesses {
		lines += fmt.Sprintf("witness w%d %s\n", i, w.VKey())
	}
	return lines
}

// fork returns a log with the same key and the given number of other entries.
func (s *scene) fork(size uint64) *forge.Log {
	other := forge.NewLog(s.Log.Key)
	for range size {
		n := s.Nonce()
		other.Add(n[:])
	}
	return other
}

// large returns content just big enough to be a blob. It packs to almost nothing.
func large(fill byte) []byte { return slices.Repeat([]byte{fill}, record.MinBlob+1) }
