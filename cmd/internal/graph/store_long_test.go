//go:build long

package graph

import (
	"errors"
	"reflect"
	"testing"

	"golang.org/x/sync/errgroup"

	"example.com/hoplog/runner/runnertest"
)

func TestLongFalkorDB(t *testing.T) {
	ctx, address := t.Context(), runnertest.StartGraphDatabase(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	first, err := Connect(ctx, address)
	must(err)
	first.Close()
	s, err := Connect(ctx, address) // finds the index there
	must(err)
	defer s.Close()
	holds := func(graphs ...*Graph) {
		t.Helper()
		nodes := 0
		for _, g := range graphs {
			back, err := s.Get(ctx, g.Run)
			if must(err); !reflect.DeepEqual(back, g) {
				t.Fatalf("stored %+v\nread %+v", g, back)
			}
			nodes += len(g.Nodes)
		}
		rows, err := s.read(ctx, "MATCH (n) OPTIONAL MATCH ()-[e]->(n) RETURN count(n), count(e)")
		if must(err); rows[0].number(0) != uint64(nodes) || rows[0].number(1) != uint64(nodes-len(graphs)) {
			t.Fatalf("the server has %v nodes and edges, for %d nodes in %d graphs", rows, nodes, len(graphs))
		}
	}

	one := recorded(t)
	if _, err := s.Get(ctx, one.Run); !errors.Is(err, ErrNotStored) {
		t.Fatal(err)
	}
	must(s.Put(ctx, one))
	holds(one)
	var writers errgroup.Group
	for range 8 {
		writers.Go(func() error { return s.Put(ctx, one) })
	}
	must(writers.Wait())
	holds(one)

	two := &Graph{Run: "two", Nodes: one.Nodes}
	must(s.Put(ctx, two))
	denials, err := s.Denials(ctx)
	if must(err); !reflect.DeepEqual(denials, []Denial{{"tool wire", "default", 2, 2, one.Run}}) {
		t.Errorf("the denials are %+v", denials)
	}
	signings, err := s.Signings(ctx)
	if must(err); !reflect.DeepEqual(signings, []Signing{{"approver", one.Nodes[8].Detail, "pay-large", 2, 2, 2}}) {
		t.Errorf("the signings are %+v", signings)
	}

	hostile := &Graph{Run: `" MATCH (n) DETACH DELETE n //`, Nodes: []Node{{Kind: Run}}}
	for _, label := range []string{
		`",0,0,0]] MATCH (n) DETACH DELETE n //`, `'}) MATCH (n) DETACH DELETE n //`, `\`, `\" CREATE (:Planted) //`,
		`\\"`, `$run`, "`", `\u0022\n\0`, `/* ; %s%n`, `日本語 ✓`, ``,
	} {
		hostile.Nodes = append(hostile.Nodes, Node{Kind: Rule, Label: label, Status: label, Detail: label})
	}
	big := huge()
	must(errors.Join(s.Put(ctx, hostile), s.Put(ctx, big)))
	holds(one, two, hostile, big)

	big.Nodes = big.Nodes[:3]
	must(s.Put(ctx, big))
	holds(one, two, hostile, big)

	must(s.client.Do(ctx, "GRAPH.QUERY", Key, `MATCH (n:Node {run: "two", index: 1}) DELETE n`).Err())
	if g, err := s.Get(ctx, "two"); err == nil {
		t.Errorf("a damaged graph was read as %+v", g)
	}
}
