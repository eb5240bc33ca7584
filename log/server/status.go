package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/client"
	"example.com/hoplog/log/server/internal/cosign"
)

const (
	// failureMemory is how long a failed write makes a server unhealthy. It has to
	// pass: a load balancer sends an unhealthy server no batch that could succeed.
	failureMemory = 10 * time.Second
	// stuckWrite is how long a write may take before the server is unhealthy.
	stuckWrite = 10 * time.Second
)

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
	Name   string
	Lag    uint64 // entries that it has not cosigned
	Err    error  // of the last request
	Asking bool   // a request is under way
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
		lag := status.Size - min(w.Size, status.Size)
		status.Witnesses = append(status.Witnesses, WitnessStatus{w.Name, lag, w.Err, w.Asking})
	}
	return status
}

func (s *Server) serveStatus(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), awaitAnswer)
	defer cancel()
	v, timedOut := s.publisher.probe(ctx)
	own := s.Status()
	status := client.Status{Origin: own.Origin, Size: own.Size, Published: own.Published}
	status.Diverged = errors.Is(v.problem, cosign.ErrDiverged)
	// A witness with no network is always missing until somebody carries it a request.
	carried := !s.publisher.panel.Online() && errors.Is(v.problem, cosign.ErrShort) && !status.Diverged
	switch {
	case carried && v.published.Quorum:
	case v.problem != nil:
		status.Blocked = "it cannot publish: " + v.problem.Error()
	case timedOut != nil:
		status.Blocked = "it is waiting for " + s.slowPart()
	}
	for _, witness := range own.Witnesses {
		shown := client.WitnessStatus{Name: witness.Name, Lag: witness.Lag}
		if witness.Err != nil {
			shown.Away = witness.Err.Error()
		} else if witness.Asking && timedOut != nil {
			shown.Away = "has not answered yet"
		}
		status.Witnesses = append(status.Witnesses, shown)
	}
	data, err := json.Marshal(status, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		refuse(http.StatusInternalServerError, "%v", err).send(w)
		return
	}
	send(w, "application/json", data)
}

// Warning says why runs must wait although the server takes batches. It is empty if they need not.
func (s *Server) Warning() string {
	if problem := s.publisher.view().problem; problem != nil {
		return "runs are blocked: " + problem.Error()
	}
	return ""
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
	if !writes.beganAt.IsZero() && time.Since(writes.beganAt) > stuckWrite {
		return fmt.Errorf("a write to its storage has taken more than %s", stuckWrite)
	}
	problem := s.publisher.view().problem
	if errors.Is(problem, cosign.ErrDiverged) || problem != nil && !errors.Is(problem, cosign.ErrShort) {
		return fmt.Errorf("it cannot publish: %w", problem)
	}
	_, err := s.admission.recorders.current()
	return err
}
