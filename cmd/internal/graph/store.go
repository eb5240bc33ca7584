package graph

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Key names the FalkorDB graph that holds every run. It ends in the version of this schema:
//
//	(:Run)-[:APPLIED]->(:Rule)-[:DECIDED]->(:Action)-[:SETTLED_BY]->(:Approval)
//	(:Run)-[:HAS]->(:Group)-[:HAS]->(:Action)
//
// Each is also a :Node, with the run's id, its own index and the fields of [Node].
const Key = "hoplog-1"

// ErrNotStored is the error of [Store.Get] for a run that has no graph.
var ErrNotStored = errors.New("FalkorDB holds no graph of this run")

// A Store keeps graphs in FalkorDB. It is safe for concurrent use.
type Store struct{ client *redis.Client }

// Connect opens the server at a URL such as redis://127.0.0.1:6379, or rediss:// for TLS.
func Connect(ctx context.Context, address string) (*Store, error) {
	options, err := redis.ParseURL(address)
	if parse, ok := errors.AsType[*url.Error](err); ok {
		err = parse.Err // the whole of it would quote the password
	}
	if err != nil {
		return nil, fmt.Errorf("FalkorDB's address must be like redis://127.0.0.1:6379: %w", err)
	}
	options.Protocol, options.ContextTimeoutEnabled = 2, true
	s := &Store{redis.NewClient(options)}
	err = s.client.Do(ctx, "GRAPH.QUERY", Key, "CREATE INDEX FOR (n:Node) ON (n.run)").Err()
	if err != nil && !strings.Contains(err.Error(), "already indexed") {
		s.Close()
		return nil, fmt.Errorf("no FalkorDB answers at %s: %w", options.Addr, err)
	}
	return s, nil
}

// Close ends the connections.
func (s *Store) Close() error { return s.client.Close() }

// The labels and edges that Put writes, parents first.
var schema = []struct {
	kind, parent Kind
	label, edge  string
}{
	{Rule, Run, "Rule", "APPLIED"}, {Group, Run, "Group", "HAS"},
	{Action, Rule, "Action", "DECIDED"}, {Action, Group, "Action", "HAS"},
	{Approval, Action, "Approval", "SETTLED_BY"},
}

// Put stores a graph in place of any other of its run. Anyone can claim a run's
// id in a bundle, so store only what has been verified.
func (s *Store) Put(ctx context.Context, g *Graph) error {
	if err := g.check(); err != nil {
		return err
	}
	const fields = "{run: $run, index: n[0], kind: n[1], label: n[2], status: n[3], detail: n[4], count: n[5], hop: n[6]}"
	run := "CYPHER run=" + quote(g.Run)
	queries := []string{
		run + " MATCH (n:Node {run: $run}) DELETE n",
		fmt.Sprintf("%s n=%s folded=%d WITH $n AS n CREATE (r:Node:Run %s) SET r.folded = $folded", run, g.row(0), g.Folded, fields),
	}
	for _, part := range schema {
		var rows []string
		for i, n := range g.Nodes {
			if n.Kind == part.kind && g.Nodes[n.Parent].Kind == part.parent {
				rows = append(rows, g.row(i))
			}
		}
		queries = append(queries, fmt.Sprintf(
			"%s rows=[%s] MATCH (p:Node {run: $run}) "+
				"UNWIND [row IN $rows WHERE row[7] = p.index] AS n CREATE (p)-[:%s]->(:Node:%s %s)",
			run, strings.Join(rows, ","), part.edge, part.label, fields))
	}
	// In one transaction, so that no reader sees half a graph and no two writers leave two.
	_, err := s.client.TxPipelined(ctx, func(p redis.Pipeliner) error {
		for _, query := range queries {
			p.Do(ctx, "GRAPH.QUERY", Key, query)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing the graph in FalkorDB: %w", err)
	}
	return nil
}

func (g *Graph) row(i int) string {
	n := g.Nodes[i]
	return fmt.Sprintf("[%d,%s,%s,%s,%s,%d,%d,%d]",
		i, quote(string(n.Kind)), quote(n.Label), quote(n.Status), quote(n.Detail), n.Count, n.Hop, n.Parent)
}

// quote writes a parameter's value. FalkorDB takes parameters only as literals before the query.
func quote(text string) string { return `"` + escapes.Replace(short(text)) + `"` }

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Get reads a run's graph back, following the stored edges.
func (s *Store) Get(ctx context.Context, run string) (*Graph, error) {
	rows, err := s.read(ctx, fmt.Sprintf("CYPHER run=%s MATCH (n:Node {run: $run}) OPTIONAL MATCH (p:Node)-->(n) "+
		"RETURN n.kind, n.label, n.status, n.detail, n.count, n.hop, p.index, n.folded ORDER BY n.index LIMIT %d",
		quote(run), MaxNodes+1))
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, ErrNotStored
	}
	g := &Graph{Run: run, Folded: rows[0].number(7)}
	for _, r := range rows {
		g.Nodes = append(g.Nodes, Node{Kind(r.text(0)), r.text(1), r.text(2), r.text(3), r.number(4), r.number(5), int(r.number(6))})
	}
	if err := g.check(); err != nil {
		return nil, fmt.Errorf("FalkorDB holds a damaged graph, which storing it again will replace: %w", err)
	}
	return g, nil
}

// A row is one line of an answer. A value that is absent or of another type reads as zero.
type row []any

func (r row) text(i int) string   { return short(at[string](r, i)) }
func (r row) number(i int) uint64 { return uint64(max(at[int64](r, i), 0)) }

func at[T any](values []any, i int) (v T) {
	if i < len(values) {
		v, _ = values[i].(T)
	}
	return v
}

func (s *Store) read(ctx context.Context, query string) ([]row, error) {
	reply, err := s.client.Do(ctx, "GRAPH.RO_QUERY", Key, query).Slice()
	if err != nil {
		return nil, fmt.Errorf("reading from FalkorDB: %w", err)
	}
	lines := at[[]any](reply, 1) // between the heading and the statistics
	rows := make([]row, len(lines))
	for i := range lines {
		rows[i] = at[[]any](lines, i)
	}
	return rows, nil
}
