package bundle

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"example.com/hoplog/log/record"
)

// A Writer lays out whatever entries it is given, true or not. To make the
// bundle of a run, call [Export] instead. The zero Writer is ready to use.
type Writer struct {
	// Format1 makes the writer store repeated content each time, as format 1 does.
	Format1 bool

	packer   record.Packer
	spools   [len(streamNames)]spool
	deflater deflater
	blobs    []record.Hash
	seen     map[record.Hash]bool
}

// A Frame is all that a bundle holds besides its entries.
type Frame struct {
	Checkpoint    []byte
	TerminalProof []byte
	Anchor        *Anchor
	// Tail is the compact range of the log's entries after the last hop.
	Tail [][]byte
	// Blob opens each blob that the entries use.
	Blob func(commitment record.Hash) (io.ReadCloser, error)
}

// Add appends one hop.
func (w *Writer) Add(e *Entry) error {
	chunk := func(stream int) *[]byte { return &w.spools[stream].chunk }
	b := binary.BigEndian.AppendUint64(*chunk(leaves), e.Index)
	*chunk(leaves) = append(binary.BigEndian.AppendUint16(b, uint16(len(e.RawLeaf))), e.RawLeaf...)
	*chunk(bodies) = append(append(*chunk(bodies), e.RawBody...), '\n')
	*chunk(inclusion) = append(*chunk(inclusion), slices.Concat(e.Gap...)...)
	if e.Body.Awaited != nil {
		*chunk(consistency) = appendProof(*chunk(consistency), e.Consistency)
	}
	for i := range e.Openings {
		if err := w.addOpening(&e.Openings[i]); err != nil {
			return err
		}
		if hash := e.Body.Content[i].Hash; e.Openings[i].Form == record.Blob && !w.seen[hash] {
			if w.seen == nil {
				w.seen = make(map[record.Hash]bool)
			}
			w.blobs = append(w.blobs, hash)
			w.seen[hash] = true
		}
	}
	if len(w.blobs) > MaxBlobs {
		return fmt.Errorf("a bundle has at most %d blobs: withhold some content", MaxBlobs)
	}
	for i := range w.spools {
		if err := w.spools[i].spill(&w.deflater, chunkSize); err != nil {
			return err
		}
	}
	return nil
}

// addOpening makes no copy that would take the bundle past what a reader allows.
func (w *Writer) addOpening(o *record.Opening) error {
	s := &w.spools[openings]
	if w.Format1 {
		s.chunk = o.Append(s.chunk)
		return nil
	}
	// The bundle must pass as a zip file and as a folder, so the smaller size counts.
	tooMany := func() bool { return w.packer.Copied()+uint64(len(o.Data)) > maxCopied(min(s.packed, s.size)) }
	if len(o.Data) >= record.MinRepeated && tooMany() {
		// What waits in the chunk counts only once its packed size is known.
		if err := s.spill(&w.deflater, 1); err != nil {
			return err
		}
	}
	s.chunk = w.packer.Append(s.chunk, o, record.Limits{Memory: record.MaxHistory, NoCopies: tooMany()})
	return nil
}

// Finish writes the zip file.
func (w *Writer) Finish(out io.Writer, frame Frame) (err error) {
	archive := zip.NewWriter(out)
	member := func(name string, s *spool) {
		if err == nil {
			err = s.writeTo(archive, name, &w.deflater)
		}
	}
	w.spools[inclusion].chunk = append(w.spools[inclusion].chunk, slices.Concat(frame.Tail...)...)
	member(versionName, &spool{chunk: versionFor(w.packer.Copied())})
	member(checkpointName, &spool{chunk: frame.Checkpoint})
	for i, name := range streamNames {
		member(name, &w.spools[i])
	}
	member(proofName, &spool{chunk: frame.TerminalProof})
	if a := frame.Anchor; a != nil {
		member(anchorName, &spool{chunk: append(appendProof(nil, a.Proof), a.Checkpoint...)})
	}
	for _, commitment := range w.blobs {
		if err == nil {
			err = copyBlob(archive, commitment, frame.Blob)
		}
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

// copyBlob stores a blob as it is: most are pictures and downloads, packed already.
func copyBlob(archive *zip.Writer, commitment record.Hash, open func(record.Hash) (io.ReadCloser, error)) error {
	blob, err := open(commitment)
	if err != nil {
		return err
	}
	defer blob.Close()
	w, err := archive.CreateHeader(header(blobPrefix+commitment.String(), zip.Store))
	if err == nil {
		_, err = io.Copy(w, blob)
	}
	return err
}

// Close removes the writer's temporary files.
func (w *Writer) Close() {
	for i := range w.spools {
		w.spools[i].close()
	}
}
