package record

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"testing"
)

func batchKey(t testing.TB) *Key {
	text, _ := GenerateKey("recorder")
	key, err := ParseKey(text)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func openBatch(batch []byte, vkey, origin string) ([][]byte, error) {
	if len(batch) < BatchHeaderSize {
		return nil, errors.New("too short")
	}
	header, err := ParseBatchHeader([BatchHeaderSize]byte(batch))
	if err == nil {
		err = header.Verify(vkey, origin)
	}
	if err != nil {
		return nil, err
	}
	return header.Leaves(batch[BatchHeaderSize:])
}

func TestEveryByteOfABatchIsSigned(t *testing.T) {
	key := batchKey(t)
	leaves := [][]byte{bytes.Repeat([]byte{1}, HopLeafSize), bytes.Repeat([]byte{2}, HopLeafSize+9)}
	batch, err := SignBatch(key, "log", leaves)
	if err != nil {
		t.Fatal(err)
	}
	got, err := openBatch(batch, key.VKey(), "log")
	if err != nil || len(got) != 2 || !bytes.Equal(got[0], leaves[0]) || !bytes.Equal(got[1], leaves[1]) {
		t.Fatalf("got %x, %v", got, err)
	}
	if _, err := openBatch(batch, key.VKey(), "another log"); err == nil {
		t.Error("a batch is good for another log")
	}
	for i := range batch {
		batch[i] ^= 1
		if _, err := openBatch(batch, key.VKey(), "log"); err == nil {
			t.Errorf("byte %d can change", i)
		}
		batch[i] ^= 1
	}
}

func TestBatchLimits(t *testing.T) {
	key := batchKey(t)
	for _, leaves := range [][][]byte{nil, make([][]byte, MaxBatch+1), {{1}}, {make([]byte, MaxLeafSize+1)}} {
		if _, err := SignBatch(key, "log", leaves); err == nil {
			t.Errorf("signed a bad batch of %d leaves", len(leaves))
		}
	}
	for _, h := range []BatchHeader{
		{Count: 0}, {Count: MaxBatch + 1, Size: (MaxBatch + 1) * 200}, {Count: 1, Size: 1 << 30}, {Count: 2, Size: 108},
	} {
		var data [BatchHeaderSize]byte
		copy(data[:], h.signed())
		if _, err := ParseBatchHeader(data); err == nil {
			t.Errorf("read a header of %d leaves in %d bytes", h.Count, h.Size)
		}
	}
}

// FuzzBatchPayload plays a registered recorder, who can sign any payload.
func FuzzBatchPayload(f *testing.F) {
	f.Add(uint8(2), []byte{0, 1, 7, 0, 2, 8, 9})
	f.Add(uint8(1), []byte{0, 1, 7, 0, 2, 8, 9})
	f.Add(uint8(3), []byte{0, 1, 7, 0, 2, 8, 9})
	f.Fuzz(func(t *testing.T, count uint8, payload []byte) {
		header := BatchHeader{Count: int(count), Digest: sha256.Sum256(payload)}
		leaves, err := header.Leaves(payload)
		if err != nil {
			return
		}
		var again []byte
		for _, leaf := range leaves {
			if leaf == nil {
				t.Fatal("a leaf is missing")
			}
			again = append(append(again, byte(len(leaf)>>8), byte(len(leaf))), leaf...)
		}
		if !bytes.Equal(again, payload) {
			t.Fatalf("%x has a second encoding", again)
		}
	})
}
