package record_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/hoplog/log/record"
)

func inline(data []byte) *record.Opening {
	return &record.Opening{Form: record.Inline, Size: uint64(len(data)), Data: data}
}

func noise(random *rand.ChaCha8, size int) []byte {
	data := make([]byte, size)
	random.Read(data)
	return data
}

// A pipe packs content, and requires that a reader gets the same bytes back.
type pipe struct {
	*testing.T
	packer  record.Packer
	history record.History
}

// send returns the size of the opening.
func (p *pipe) send(data []byte, limits record.Limits) int {
	p.Helper()
	packed := p.packer.Append(nil, inline(data), limits)
	r := bytes.NewReader(packed)
	got, err := p.history.ReadOpenings(r, 1)
	if err != nil || r.Len() > 0 || got[0].Form != record.Inline || !bytes.Equal(got[0].Data, data) {
		p.Fatalf("content of %d bytes did not come back: %v", len(data), err)
	}
	// Neither side may rely on bytes that its caller holds.
	clear(got[0].Data)
	return len(packed)
}

var roomy = record.Limits{Memory: record.MaxHistory}

func TestEditedContentComesBackExactly(t *testing.T) {
	for seed := range byte(20) {
		source := rand.NewChaCha8([32]byte{seed})
		random := rand.New(source)
		p := pipe{T: t}
		texts := [][]byte{nil, nil, bytes.Repeat([]byte("abc"), 2000)}
		for range 60 {
			text := &texts[random.IntN(len(texts))]
			from := random.IntN(len(*text) + 1)
			to := min(len(*text), from+random.IntN(200))
			added := bytes.Repeat(noise(source, random.IntN(900)), 1+random.IntN(3))
			*text = slices.Concat((*text)[:from], added, (*text)[to:])
			p.send(*text, record.Limits{Memory: random.IntN(1 << 16), NoCopies: random.IntN(10) == 0})
		}
		if p.packer.Copied() == 0 || p.packer.Copied() != p.history.Copied {
			t.Errorf("seed %d: the packer copied %d bytes, the reader %d", seed, p.packer.Copied(), p.history.Copied)
		}
	}
}

func TestAPackerKeepsToItsMemory(t *testing.T) {
	for memory, found := range map[int]bool{0: false, 1 << 20: true} {
		random := rand.NewChaCha8([32]byte{})
		p := pipe{T: t}
		first := noise(random, 4096)
		p.send(first, record.Limits{Memory: memory})
		for range 2 {
			p.send(noise(random, 4096), record.Limits{Memory: memory})
		}
		if size := p.send(first, record.Limits{Memory: memory}); size < 100 != found {
			t.Errorf("with %d bytes of memory, the repeat took %d bytes", memory, size)
		}
	}
}

func TestAPackerCopiesNothingThatAReaderHasForgotten(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	p := pipe{T: t}
	first := noise(random, 1<<20)
	filler := noise(random, record.MaxHistory/2)
	p.send(first, roomy)
	p.send(filler, roomy)
	p.send(filler, roomy)
	if size := p.send(first, roomy); size < len(first) {
		t.Errorf("the repeat took %d bytes", size)
	}
}

func FuzzRepeatedOpenings(f *testing.F) {
	text := noise(rand.NewChaCha8([32]byte{}), 1024)
	var packer record.Packer
	first := packer.Append(nil, inline(text), roomy)
	f.Add(packer.Append(first, inline(slices.Concat(text, text, text[:9])), roomy))
	f.Add(packer.Append(nil, inline(make([]byte, 5000)), roomy))
	f.Fuzz(func(t *testing.T, data []byte) {
		var history record.History
		p := pipe{T: t}
		r := bytes.NewReader(data)
		for history.Copied < 1<<20 {
			got, err := history.ReadOpenings(r, 1)
			if err != nil {
				break
			}
			if got[0].Form == record.Inline && got[0].Size != uint64(len(got[0].Data)) {
				t.Fatalf("%d bytes came of an opening of %d", len(got[0].Data), got[0].Size)
			}
			p.send(got[0].Data, roomy)
		}
		p.send(data, roomy)
		p.send(slices.Concat(data, data[len(data)/2:]), roomy)
	})
}
