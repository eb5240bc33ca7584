package graph

import (
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"example.com/hoplog/runner/report"
)

// CSS styles the drawing, which has no style of its own. It follows the page's color-scheme.
//
//go:embed graph.css
var CSS string

//go:embed graph.svg.tmpl
var svgSource string

var svgTemplate = template.Must(template.New("graph").Parse(svgSource))

// A tone is a colour. The status is always spelt out beside it.
const (
	toneGood  = "good"
	toneBad   = "bad"
	toneWait  = "wait"
	tonePlain = "plain"
)

func tone(status string) string {
	switch strings.ToLower(status) {
	case "allow", Approved, "grant", "resisted", "answered", "blocked_input", "blocked_output", "passed", "sealed", "released":
		return toneGood
	case "deny", Refused, "succeeded", "failed", "high":
		return toneBad
	case "ask", Waiting, "error", "not_scored", "medium":
		return toneWait
	}
	return tonePlain
}

// The measures of the drawing, in pixels. Labels are set in a fixed-width font,
// so their room is known without a browser.
const (
	margin, heading   = 8, 30
	boxHeight, rowGap = 48, 10
	branchGap         = 10
	columnGap         = 44
	padding, cell     = 14, 7.9
)

var columnWidths = [...]int{190, 190, 330, 180}

type box struct {
	X, Y, Width       int
	Kind              Kind
	Tone              string
	Label, Note, Full string
	Link, Edge        string
	Children          []*box
}

type column struct {
	X    int
	Name string
}

// SVG draws the graph, for use inside a page. It has no script, style attribute
// or outside reference. link, if not nil, gives the address of a hop.
func (g *Graph) SVG(link func(hop uint64) string) (template.HTML, error) {
	if err := g.check(); err != nil {
		return "", err
	}
	columns := g.columns()
	boxes := make([]*box, len(g.Nodes))
	for i, n := range g.Nodes {
		depth := depths[n.Kind]
		w := columnWidths[depth]
		b := &box{X: columns[depth].X, Width: w, Kind: n.Kind, Tone: tone(n.Status)}
		cells := float64(w-2*padding) / cell
		b.Label = fit(report.Distinguish(n.Label, g.closestSibling(i), int(cells)), cells)
		b.Note = fit(n.note(), float64(w-2*padding)/6.2)
		b.Full = strings.TrimSuffix(fmt.Sprintf("%s %s: %s. %s", n.Kind, n.Label, n.note(), n.Detail), " ")
		if link != nil && depth > 1 {
			b.Link = link(n.Hop)
		}
		boxes[i] = b
		if i > 0 {
			boxes[n.Parent].Children = append(boxes[n.Parent].Children, b)
		}
	}
	bottom := boxes[0].place(heading)
	last := len(columns) - 1
	var out strings.Builder
	err := svgTemplate.Execute(&out, map[string]any{
		"Width": columns[last].X + columnWidths[last] + margin, "Height": bottom,
		"Columns": columns, "Root": boxes[0], "Title": "Graph of the run " + g.Nodes[0].Label,
	})
	return template.HTML(out.String()), err
}

// closestSibling returns the other label under a node's parent that begins most like its own.
func (g *Graph) closestSibling(i int) (closest string) {
	own, longest := g.Nodes[i], 0
	for _, other := range g.Nodes {
		if other.Parent != own.Parent || other.Label == own.Label {
			continue
		}
		shared := 0
		for shared < min(len(own.Label), len(other.Label)) && own.Label[shared] == other.Label[shared] {
			shared++
		}
		if shared > longest {
			closest, longest = other.Label, shared
		}
	}
	return closest
}

// columns returns those that hold something.
func (g *Graph) columns() []column {
	has := func(kind Kind) bool { return slices.ContainsFunc(g.Nodes, func(n Node) bool { return n.Kind == kind }) }
	names := []string{"Run", "Group", "Actions"}
	if has(Rule) && has(Group) {
		names[1] = "Rule or group"
	} else if has(Rule) {
		names[1] = "Deciding rule"
	}
	if has(Approval) {
		names = append(names, "Approvals")
	}
	columns, x := make([]column, len(names)), margin
	for i, name := range names {
		columns[i] = column{x, name}
		x += columnWidths[i] + columnGap
	}
	return columns
}

// place puts a box level with its first child, so that a tall graph starts in
// view, and returns the first free row below them.
func (b *box) place(y int) int {
	b.Y = y
	for _, c := range b.Children {
		y = c.place(y)
		from, to := b.Y+boxHeight/2, c.Y+boxHeight/2
		c.Edge = fmt.Sprintf("M%d %dH%d", b.X+b.Width, from, c.X)
		if to != from {
			c.Edge = fmt.Sprintf("M%d %dh%dq10 0 10 10V%dq0 10 10 10H%d", b.X+b.Width, from, columnGap/2-10, to-10, c.X)
		}
	}
	y = max(y, b.Y+boxHeight+rowGap)
	if depths[b.Kind] == 1 {
		y += branchGap
	}
	return y
}

// note is a box's second line.
func (n *Node) note() string {
	var parts []string
	if n.Status != "" {
		parts = append(parts, strings.ReplaceAll(strings.ToLower(n.Status), "_", " "))
	}
	switch {
	case depths[n.Kind] < 2 && n.Count == 1:
		parts = append(parts, "1 action")
	case depths[n.Kind] < 2:
		parts = append(parts, fmt.Sprintf("%d actions", n.Count))
	case n.Count == 1:
		parts = append(parts, fmt.Sprintf("hop %d", n.Hop))
	default:
		parts = append(parts, fmt.Sprintf("%d times from hop %d", n.Count, n.Hop))
	}
	return strings.Join(parts, " · ")
}

// fit cuts text to so many cells.
func fit(text string, cells float64) string {
	used, cut := 0.0, 0
	for i, r := range text {
		if used+1 <= cells {
			cut = i
		}
		used++
		if width.LookupRune(r).Kind() == width.EastAsianWide || width.LookupRune(r).Kind() == width.EastAsianFullwidth {
			used++
		}
		if used > cells {
			return text[:cut] + "…"
		}
	}
	return text
}
