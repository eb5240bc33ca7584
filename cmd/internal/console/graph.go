package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"example.com/hoplog/cmd/internal/graph"
	"example.com/hoplog/verifier"
)

const graphTimeout = 10 * time.Second

func (req *request) showGraph(e *evidence) (err error) {
	drawn, data := e.graph, map[string]any{"Source": "the bundle", "Configured": req.Graphs != nil}
	switch {
	case req.Graphs == nil:
	case e.Uploaded || e.Verdict != verifier.Valid:
		// Anyone can claim a run's id, and so could replace its stored graph.
		data["Note"] = "Only this home's VALID runs are stored in FalkorDB."
	case !e.public:
		data["Note"] = "A run is stored in FalkorDB only once all of it may be shown."
	default:
		if stored, err := req.throughStore(e.graph, data); err != nil {
			data["Note"] = "FalkorDB did not answer: " + err.Error()
		} else {
			drawn, data["Source"], data["Stored"] = stored, "FalkorDB", true
		}
	}
	data["Folded"] = drawn.Folded
	data["SVG"], err = drawn.SVG(func(hop uint64) string { return fmt.Sprintf("/audit/%s/timeline/%d", e.Key, hop) })
	if err != nil {
		return err
	}
	return req.tab(e, "graph", data)
}

// throughStore stores a graph and reads it back, and adds the answers across runs to data.
func (req *request) throughStore(g *graph.Graph, data map[string]any) (*graph.Graph, error) {
	ctx, cancel := context.WithTimeout(req.r.Context(), graphTimeout)
	defer cancel()
	if err := req.Graphs.Put(ctx, g); err != nil {
		return nil, err
	}
	var errs [3]error
	g, errs[0] = req.Graphs.Get(ctx, g.Run)
	data["Denials"], errs[1] = req.Graphs.Denials(ctx)
	data["Signings"], errs[2] = req.Graphs.Signings(ctx)
	return g, errors.Join(errs[:]...)
}

func (req *request) graphStyle() error {
	req.w.Header().Set("Content-Type", "text/css; charset=utf-8")
	io.WriteString(req.w, graph.CSS)
	return nil
}
