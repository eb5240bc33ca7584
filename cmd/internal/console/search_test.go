package console

import (
	"net/url"
	"slices"
	"testing"
)

func TestASearchLeadsToItsHop(t *testing.T) {
	g := newRig(t)
	g.events("nightly", "<script>alert(1)</script> Needle \u202egnp", "hay")
	g.events("many", slices.Repeat([]string{"straw"}, maxHits+1)...)
	g.get("/search").is(200).has("Find a hop")
	found := g.get("/search?q=needle").has("&lt;script&gt;alert", "Needle</bdi></strong>")
	found.lacks("<script>alert", "\u202e", "hay")
	g.get(found.find(`class="cover excerpt" href="([^"]*)"`)).is(200).has("Needle")
	g.get("/search?q=straw&page=2").has("51–100 of 500", "More hops match")
	g.get("/search?q=" + url.QueryEscape(`"><b>absent`)).has("No hop matches").lacks("<b>")
	g.get("/search?q=***").is(400).has("at least one letter")
	g.stranger().get("/search?q=needle").lacks("Needle")
}

func TestAnUnreleasedEvaluationIsNotSearched(t *testing.T) {
	g := newRig(t)
	g.seal()
	g.get("/search?q=attack").has("No hop matches")
}
