package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/transparency-dev/tessera"

	"example.com/hoplog/log/internal/storage"
	"example.com/hoplog/log/server/internal/cosign"
	"example.com/hoplog/log/trust"
)

// awaitAnswer is how long a request for a checkpoint waits before it is told the reason.
const awaitAnswer = 2 * time.Second

func (s *Server) serveBatch(w http.ResponseWriter, r *http.Request) {
	var indexes []uint64
	refused := s.admission.admit(r.Body, func(entries []*tessera.Entry) *refusal {
		// What a diverged or damaged log acknowledged could never be published.
		err := s.publisher.view().problem
		if errors.Is(err, cosign.ErrDiverged) {
			return refuse(http.StatusConflict, "it cannot publish: %v", err)
		}
		if errors.Is(err, ErrDamaged) {
			return refuse(http.StatusServiceUnavailable, "%v", err)
		}
		indexes, err = s.committer.commit(r.Context(), entries)
		switch {
		case errors.Is(err, tessera.ErrPushback):
			return refuse(http.StatusTooManyRequests, "its storage is behind with the tiles")
		case errors.Is(err, errClosed):
			return refuse(http.StatusServiceUnavailable, "%v", err)
		case err != nil:
			return refuse(http.StatusServiceUnavailable, "%v", storageFailure(err))
		}
		return nil
	})
	if refused != nil {
		s.logger.Debug("batch refused", "status", refused.status, "reason", refused.reason, "from", r.RemoteAddr)
		refused.send(w)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for len(indexes) > 0 {
		count := 1
		for count < len(indexes) && indexes[count] == indexes[0]+uint64(count) {
			count++
		}
		fmt.Fprintf(w, "%d %d\n", indexes[0], count)
		indexes = indexes[count:]
	}
}

func (s *Server) serveAwait(w http.ResponseWriter, r *http.Request) {
	index, err := strconv.ParseUint(r.PathValue("index"), 10, 64)
	if err != nil {
		http.Error(w, "an index is a decimal number", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), awaitAnswer)
	defer cancel()
	switch v, timedOut := s.publisher.await(ctx, index); {
	case v.covers(index):
		send(w, "text/plain; charset=utf-8", v.published.Signed)
	case errors.Is(v.problem, cosign.ErrDiverged) && timedOut == nil:
		refuse(http.StatusConflict, "it cannot publish: %v", v.problem).send(w)
	case v.problem != nil:
		refuse(http.StatusServiceUnavailable, "it cannot publish yet: %v", v.problem).send(w)
	case timedOut != nil:
		refuse(http.StatusServiceUnavailable, "it is waiting for %s", s.slowPart()).send(w)
	default:
		refuse(http.StatusConflict, "it holds %d entries, so entry %d is not among them: "+
			"is this the right log, or was it restored from an older backup?", v.next, index).send(w)
	}
}

func (s *Server) slowPart() string {
	var names []string
	for _, w := range s.publisher.panel.Status() {
		if w.Asking {
			names = append(names, "witness "+w.Name)
		}
	}
	if delay := s.publisher.panel.Delay(); delay > 0 {
		return "its turn at the witnesses, whose rate it keeps"
	}
	if len(names) == 0 {
		return "its storage, or another publisher"
	}
	return strings.Join(names, " and ")
}

// servable returns the published checkpoint, unless it lacks its quorum. Only
// the witnesses can tell a new log from a second history under an old key.
func (s *Server) servable(ctx context.Context) (*trust.Checkpoint, error) {
	cp, err := s.publisher.reload(ctx)
	if err != nil || cp.Quorum {
		return cp, err
	}
	ctx, cancel := context.WithTimeout(ctx, awaitAnswer)
	defer cancel()
	v, _ := s.publisher.probe(ctx)
	if !v.published.Quorum {
		return nil, fmt.Errorf("it has nothing to serve yet: %w", cmp.Or(v.problem, cosign.ErrShort))
	}
	return v.published, nil
}

func (s *Server) serveCheckpoint(w http.ResponseWriter, r *http.Request) {
	cp, err := s.servable(r.Context())
	if err != nil {
		refuse(http.StatusServiceUnavailable, "%v", err).send(w)
		return
	}
	w.Header().Set("Access-Control-Allow-Origin", "*")
	send(w, "text/plain; charset=utf-8", cp.Signed)
}

// serveTile serves only what a published checkpoint covers. A crash can leave
// files of entries that were never logged, even at widths that the log has
// since passed, so a partial file is cut from the published one.
func (s *Server) serveTile(w http.ResponseWriter, r *http.Request) {
	want, ok := storage.ParseTile(strings.TrimPrefix(r.URL.Path, "/"))
	if !ok {
		http.NotFound(w, r)
		return
	}
	known := s.publisher.view().published
	stored, ok := want.In(known.Size)
	if !ok || !known.Quorum {
		cp, err := s.servable(r.Context())
		if err != nil {
			refuse(http.StatusServiceUnavailable, "%v", err).send(w)
			return
		}
		stored, ok = want.In(cp.Size)
		if !ok {
			http.NotFound(w, r)
			return
		}
	}
	data, err := s.storage.Read(r.Context(), stored.Path())
	if errors.Is(err, fs.ErrNotExist) && stored.Width != 0 {
		data, err = s.storage.Read(r.Context(), stored.Full().Path())
	}
	if err != nil {
		refuse(http.StatusServiceUnavailable, "%v", storageFailure(damaged(err))).send(w)
		return
	}
	data, ok = want.Cut(data)
	if !ok {
		refuse(http.StatusServiceUnavailable, "its storage is damaged: %s is too short", stored.Path()).send(w)
		return
	}
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	send(w, "application/octet-stream", data)
}

func send(w http.ResponseWriter, contentType string, data []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.Write(data)
}
