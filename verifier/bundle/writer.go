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
		*chunk(openings) = e.Openings[i].Append(*chunk(openings))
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
		if err := w.spools[i].spill(&w.deflater); err != nil {
			return err
		}
	}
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
	member(versionName, &spool{chunk: []byte(versionLine)})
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
