package witness

import (
	"errors"
	"fmt"
	"io"
	"net/http"
)

func (w *Witness) route() {
	w.mux = http.NewServeMux()
	w.mux.HandleFunc("POST /add-checkpoint", w.serveAdd)
	w.mux.HandleFunc("GET /{id}/checkpoint", w.serveCheckpoint)
}

// ServeHTTP serves tlog-witness, with the root as both the submission prefix
// and the monitoring prefix. The optional sign-subtree is not offered.
func (w *Witness) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	rw.Header().Set("Cache-Control", "no-store")
	rw.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.mux.ServeHTTP(rw, r)
}

func (w *Witness) serveAdd(rw http.ResponseWriter, r *http.Request) {
	// One byte too many is enough for AddCheckpoint to refuse.
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxRequestSize+1))
	if err != nil {
		status := http.StatusBadRequest
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			status = http.StatusRequestEntityTooLarge
		}
		http.Error(rw, err.Error(), status)
		return
	}
	lines, err := w.AddCheckpoint(body)
	refusal, refused := errors.AsType[*Refusal](err)
	switch {
	case err == nil:
		rw.Write(lines)
	case !refused:
		// The cause names local paths, and is in the operator's log.
		http.Error(rw, "the witness cannot store the checkpoint", http.StatusInternalServerError)
	case refusal.Status == http.StatusConflict:
		rw.Header().Set("Content-Type", "text/x.tlog.size")
		rw.WriteHeader(http.StatusConflict)
		fmt.Fprintf(rw, "%d\n", refusal.Size)
	default:
		http.Error(rw, refusal.Reason, refusal.Status)
	}
}

func (w *Witness) serveCheckpoint(rw http.ResponseWriter, r *http.Request) {
	var cosigned []byte
	if l := w.log(r.PathValue("id")); l != nil {
		l.mu.Lock()
		cosigned = l.cosigned
		l.mu.Unlock()
	}
	if cosigned == nil {
		http.Error(rw, "this witness has cosigned nothing for that log", http.StatusNotFound)
		return
	}
	rw.Write(cosigned)
}
