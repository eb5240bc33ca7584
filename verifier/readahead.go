package verifier

import (
	"io"

	"example.com/hoplog/verifier/bundle"
)

const (
	batchHops  = 512
	batchBytes = 1 << 20
)

// readAhead calls step for each hop, while another core parses the
// next ones. Batches keep the hand-over cheap and the memory flat.
func readAhead(r *bundle.Reader, step func(*bundle.Entry) error) error {
	batches := make(chan []*bundle.Entry, 1)
	stop := make(chan struct{})
	var readErr error
	go func() {
		defer close(batches)
		for readErr == nil {
			var batch []*bundle.Entry
			batch, readErr = readBatch(r)
			select {
			case batches <- batch:
			case <-stop:
				return
			}
		}
	}()
	for batch := range batches {
		for _, e := range batch {
			if err := step(e); err != nil {
				close(stop)
				for range batches {
				}
				return err
			}
		}
	}
	if readErr == io.EOF {
		return nil
	}
	return readErr
}

func readBatch(r *bundle.Reader) ([]*bundle.Entry, error) {
	batch := make([]*bundle.Entry, 0, batchHops)
	for size := 0; len(batch) < batchHops && size < batchBytes; {
		e, err := r.Next()
		if err != nil {
			return batch, err
		}
		batch = append(batch, e)
		size += len(e.RawBody)
		for _, opening := range e.Openings {
			size += len(opening.Data)
		}
	}
	return batch, nil
}
