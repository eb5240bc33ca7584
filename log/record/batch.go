package record

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
)

const (
	// MaxBatch bounds the leaves in one batch.
	MaxBatch = 16384
	// BatchHeaderSize is the size of an encoded [BatchHeader].
	BatchHeaderSize = batchSignedSize + ed25519.SignatureSize

	batchSignedSize = 57
)

// A BatchHeader starts the message in which a recorder sends leaves to a log.
// It is signed by itself, so a log turns a stranger away before it reads the
// payload. Its fields are not authenticated until Verify has passed.
type BatchHeader struct {
	Recorder KeyID
	Count    int  // leaves in the payload
	Size     int  // bytes in the payload
	Digest   Hash // SHA-256 of the payload

	signature []byte
}

// SignBatch encodes leaves as a batch for the log with this origin: a header,
// then each leaf behind its 16-bit length.
func SignBatch(signer Signer, origin string, leaves [][]byte) ([]byte, error) {
	if len(leaves) == 0 || len(leaves) > MaxBatch {
		return nil, fmt.Errorf("a batch has 1 to %d leaves, and this one has %d", MaxBatch, len(leaves))
	}
	batch := make([]byte, BatchHeaderSize, BatchHeaderSize+len(leaves)*(2+HopLeafSize)+MaxLeafSize)
	for _, leaf := range leaves {
		if len(leaf) < HopLeafSize || len(leaf) > MaxLeafSize {
			return nil, fmt.Errorf("a leaf has %d to %d bytes, and this one has %d", HopLeafSize, MaxLeafSize, len(leaf))
		}
		batch = append(binary.BigEndian.AppendUint16(batch, uint16(len(leaf))), leaf...)
	}
	payload := batch[BatchHeaderSize:]
	h := BatchHeader{
		Recorder: NewKeyID(signer.VKey()), Count: len(leaves), Size: len(payload), Digest: sha256.Sum256(payload),
	}
	signature, err := Sign(signer, Scope{Purpose: "batch", Origin: origin}, h.signed())
	if err != nil {
		return nil, err
	}
	copy(batch, append(h.signed(), signature...))
	return batch, nil
}

func (h *BatchHeader) signed() []byte {
	b := append([]byte{Version}, h.Recorder[:]...)
	b = binary.BigEndian.AppendUint32(b, uint32(h.Count))
	b = binary.BigEndian.AppendUint32(b, uint32(h.Size))
	return append(b, h.Digest[:]...)
}

// ParseBatchHeader reads the first bytes of a batch, and checks its limits.
func ParseBatchHeader(data [BatchHeaderSize]byte) (*BatchHeader, error) {
	if data[0] != Version {
		return nil, fmt.Errorf("not a batch of version %d: the recorder and the log need the same hoplog", Version)
	}
	count := binary.BigEndian.Uint32(data[17:])
	size := binary.BigEndian.Uint32(data[21:])
	if count == 0 || count > MaxBatch {
		return nil, fmt.Errorf("a batch has 1 to %d leaves, and this one has %d", MaxBatch, count)
	}
	if size < count*(2+HopLeafSize) || size > count*(2+MaxLeafSize) {
		return nil, fmt.Errorf("%d leaves cannot take %d bytes", count, size)
	}
	return &BatchHeader{KeyID(data[1:17]), int(count), int(size), Hash(data[25:57]), data[batchSignedSize:]}, nil
}

// Verify checks that the holder of vkey sent the header to this log.
func (h *BatchHeader) Verify(vkey, origin string) error {
	return Verify(vkey, Scope{Purpose: "batch", Origin: origin}, h.signed(), h.signature)
}

// Leaves checks the payload against the header, and splits it. The leaves
// share its memory and have not been parsed.
func (h *BatchHeader) Leaves(payload []byte) ([][]byte, error) {
	if sha256.Sum256(payload) != h.Digest {
		return nil, errors.New("the batch's leaves are not the ones that were signed")
	}
	rest := cryptobyte.String(payload)
	leaves := make([][]byte, h.Count)
	for i := range leaves {
		if !rest.ReadUint16LengthPrefixed((*cryptobyte.String)(&leaves[i])) {
			return nil, errors.New("the batch has fewer leaves than its header says")
		}
	}
	if !rest.Empty() {
		return nil, errors.New("the batch goes on after its last leaf")
	}
	return leaves, nil
}
