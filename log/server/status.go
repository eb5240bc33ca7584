package server

import (
	"errors"
	"fmt"
	"time"

	"example.com/hoplog/log/server/internal/cosign"
)

// failureMemory is how long a failed write makes a server unhealthy. It has to
// pass: a load balancer sends an unhealthy server no batch that could succeed.
const failureMemory = 10 * time.Second

// A Status is a server's state at one moment.
type Status struct {
	Origin      string
	Size        uint64    // entries that have an index
	Published   uint64    // entries that the checkpoint covers
	PublishedAt time.Time // when this server first saw that checkpoint
	Problem     error     // why it cannot publish, if it cannot
	Witnesses   []WitnessStatus
	Appended    uint64 // leaves that this server has logged
}

// A WitnessStatus is what a server knows of a witness that has a URL.
type WitnessStatus struct {
	Name string
	Lag  uint64 // entries that it has not cosigned
	Err  error  // of the last request
}

// Status returns the server's state. It does no I/O.
func (s *Server) Status() Status {
	v, writes := s.publisher.view(), s.committer.status()
	status := Status{
		Size: max(v.next, writes.next, v.published.Size), Published: v.published.Size, PublishedAt: v.seenAt,
		Origin: s.origin, Problem: v.problem, Appended: writes.leaves,
	}
	for _, w := range s.publisher.panel.Status() {
		// Another server on this storage may have asked it.
		if v.published.CosignedBy(w.Name) {
			w.Size = max(w.Size, v.published.Size)
		}
		status.Witnesses = append(status.Witnesses, WitnessStatus{w.Name, status.Size - min(w.Size, status.Size), w.Err})
	}
	return status
}

// Health says why the server cannot take batches. Witnesses that are away are
// no such reason: appends go on without them.
func (s *Server) Health() error {
	writes := s.committer.status()
	if writes.closed {
		return errClosed
	}
	if writes.err != nil && time.Since(writes.failedAt) < failureMemory {
		return storageFailure(writes.err)
	}
	problem := s.publisher.view().problem
	if errors.Is(problem, cosign.ErrDiverged) || problem != nil && !errors.Is(problem, cosign.ErrShort) {
		return fmt.Errorf("it cannot publish: %w", problem)
	}
	_, err := s.admission.recorders.current()
	return err
}
