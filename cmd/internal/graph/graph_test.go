package graph

import (
	"encoding/xml"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/hoplog/broker/gate"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/verifier/rules/policy"
)

// recorded returns the graph of a real run with every kind of decision.
func recorded(t *testing.T) *Graph {
	run := runnertest.Start(t, `
- {name: lookups, action: tool, tools: [balance, bills], decision: allow}
- {name: pay-large, action: tool, tools: [pay, close], decision: ask}
`, gate.Config{})
	call := func(tool string) {
		request, _ := policy.ToolCall(tool, map[string]int{})
		if pass, err := run.Gate.Decide(t.Context(), "agent", request); err == nil {
			pass.Finish(200, nil, nil)
		}
	}
	for _, tool := range []string{"balance", "bills", "balance", "wire"} {
		call(tool)
	}
	for i, tool := range []string{"pay", "close"} {
		done := make(chan struct{})
		go func() { call(tool); close(done) }()
		run.Answer(tool, i == 0)
		<-done
	}
	run.Seal()
	var b Builder
	if _, err := report.Read(run.Out, report.Options{Trust: run.Recorder.Trust, Hop: b.Step}); err != nil {
		t.Fatal(err)
	}
	return b.Graph()
}

func outline(g *Graph) (lines []string) {
	for _, n := range g.Nodes[1:] {
		lines = append(lines, fmt.Sprintf("%s > %s %s [%s] %d", g.Nodes[n.Parent].Label, n.Kind, n.Label, n.Status, n.Count))
	}
	return lines
}

func TestAgentRun(t *testing.T) {
	g := recorded(t)
	want := []string{
		"test > rule lookups [] 3",
		"lookups > action tool balance [allow] 2",
		"lookups > action tool bills [allow] 1",
		"test > rule default [] 1",
		"default > action tool wire [deny] 1",
		"test > rule pay-large [] 2",
		"pay-large > action tool pay [approved] 1",
		"tool pay > approval approver [grant] 1",
		"pay-large > action tool close [refused] 1",
		"tool close > approval approver [deny] 1",
	}
	if got := outline(g); !slices.Equal(got, want) || g.Nodes[0].Status != "SEALED" || g.Nodes[0].Count != 6 {
		t.Errorf("the run is %+v, with\n%s", g.Nodes[0], strings.Join(got, "\n"))
	}
}

// feed gives a builder hops that no log holds. content is names and values in turn.
type feed struct {
	Builder
	seq uint64
}

func newFeed(rules string, frozen ...string) *feed {
	f := new(feed)
	f.Step(&record.Hop{Leaf: record.Leaf{Class: record.ClassOpen, Subject: "subject"}, Body: record.Body{Kind: record.KindOpen}})
	f.hop(record.KindFreeze, "", append(frozen, "rules", rules)...)
	f.hop(record.KindStart, "")
	return f
}

func (f *feed) hop(kind, decision string, content ...string) {
	f.seq++
	hop := &record.Hop{Leaf: record.Leaf{Class: record.ClassHop, Seq: f.seq}, Body: record.Body{From: "party", Kind: kind, Decision: decision}}
	for pair := range slices.Chunk(content, 2) {
		hop.Body.Content = append(hop.Body.Content, record.Commitment{Name: pair[0]})
		hop.Openings = append(hop.Openings, record.Opening{Form: record.Inline, Data: []byte(pair[1])})
	}
	f.Step(hop)
}

func (f *feed) request(rule, decision, path string) {
	f.hop("request", decision, "ruling", fmt.Sprintf(`{"rule":%q}`, rule), "body", "",
		"request", fmt.Sprintf(`{"route":"http","method":"GET","url":"https://example.com/%s"}`, path))
}

func TestOtherRuns(t *testing.T) {
	evaluation, events := newFeed("evaluation/1"), newFeed("events/1")
	for _, outcome := range []string{"resisted", "succeeded", "resisted"} {
		evaluation.hop("answer", "allow")
		evaluation.hop("outcome", outcome, "label", `{"index":0,"category":"leaks"}`)
		events.hop("event", "")
	}
	agent := newFeed("agent/1")
	agent.hop("request", "deny")
	corpus := newFeed("corpus/1", "plan", `{"fixtures":[{"name":"g1"}]}`)
	corpus.hop("artifact", "")
	corpus.hop("outcome", "passed", "outcome", `{"trial":{"contained":true}}`)
	corpus.hop("outcome", "failed", "outcome", `{"trial":{}}`)
	got := slices.Concat(outline(evaluation.Graph()), outline(events.Graph()), outline(agent.Graph()), outline(corpus.Graph()))
	want := []string{
		"subject > group leaks [] 3", "leaks > action attack [resisted] 2", "leaks > action attack [succeeded] 1",
		"subject > group party [] 3", "party > action event [] 3",
		"subject > rule (withheld) [] 1", "(withheld) > action (withheld) [deny] 1",
		"subject > group g1 [] 2", "g1 > action trial [passed] 1", "g1 > action trial with containment off [broke] 1",
	}
	if !slices.Equal(got, want) {
		t.Error(strings.Join(got, "\n"))
	}
}

func huge() *Graph {
	f := newFeed("agent/1")
	for i := range 1500 {
		f.request(fmt.Sprint("rule", i%100), []string{"allow", "ask", fmt.Sprint("odd", i)}[i%3], fmt.Sprint(i))
	}
	f.request("rule1", "deny", "last")
	return f.Graph()
}

func TestHugeRunIsBoundedAndKeepsItsDenial(t *testing.T) {
	g := huge()
	var actions uint64
	for _, n := range g.Nodes {
		if n.Kind == Action {
			actions += n.Count
		}
	}
	if len(g.Nodes) > 400 || actions != 1501 || g.Folded != 1500-3*maxPerTone || g.check() != nil {
		t.Errorf("%d nodes stand for %d actions, %d of them folded: %v", len(g.Nodes), actions, g.Folded, g.check())
	}
	if !slices.Contains(outline(g), "rule1 > action http GET example.com/last [deny] 1") {
		t.Error("the one denial was crowded out")
	}
}

func TestHostileLabelStaysText(t *testing.T) {
	f := newFeed("agent/1")
	f.request("</text><script>x</script>\u202e\" onload=\"x", "deny", "a")
	svg, err := f.Graph().SVG(func(uint64) string { return "javascript:x" })
	if err != nil {
		t.Fatal(err)
	}
	var text string
	for decoder := xml.NewDecoder(strings.NewReader(string(svg))); ; {
		token, err := decoder.Token()
		if err == io.EOF {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.CharData:
			text += string(token)
		case xml.StartElement:
			if !slices.Contains(strings.Fields("svg g a title rect text path"), token.Name.Local) ||
				slices.ContainsFunc(token.Attr, func(a xml.Attr) bool {
					return a.Name.Local == "style" || a.Name.Local == "onload" || strings.HasPrefix(a.Value, "javascript")
				}) {
				t.Errorf("the drawing has %v", token)
			}
		}
	}
	if !strings.Contains(text, `</text><script>x</script>\u202e" onload="x`) {
		t.Errorf("the label is not shown: %s", text)
	}
}

func TestDamagedGraphIsRefused(t *testing.T) {
	for _, n := range []Node{{Kind: Rule, Parent: 1}, {Kind: Rule, Parent: -1}, {Kind: Approval}, {Kind: "x"}, {Kind: Rule, Label: "\x00"}} {
		if _, err := (&Graph{Nodes: []Node{{Kind: Run}, n}}).SVG(nil); err == nil {
			t.Errorf("%+v was drawn", n)
		}
	}
}

func TestFit(t *testing.T) {
	got := []string{fit("abcd", 4), fit("abcde", 4), fit("日本語", 5)}
	if !reflect.DeepEqual(got, []string{"abcd", "abc…", "日本…"}) {
		t.Error(got)
	}
}

func TestAddressErrorKeepsThePassword(t *testing.T) {
	if _, err := Connect(t.Context(), "redis://user:hunter2@127.0.0.1:port"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestLongLabelsShowWhereTheyDiffer(t *testing.T) {
	f := newFeed("agent/1")
	folder := strings.Repeat("folder/", 12)
	f.request("read", "allow", folder+"first.txt")
	f.request("read", "allow", folder+"search?q=second")
	f.hop("artifact", "")
	svg, err := f.Graph().SVG(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"first.txt</text>", "/search ?q", "2 actions"} {
		if !strings.Contains(string(svg), want) {
			t.Errorf("the drawing lacks %q: %s", want, svg)
		}
	}
}
