package graph_test

import (
	"fmt"
	"log"

	"example.com/hoplog/runner/graph"
	"example.com/hoplog/runner/report"
)

func Example() {
	var b graph.Builder
	if _, err := report.Read("run.hoplog", report.Options{Hop: b.Step}); err != nil {
		log.Fatal(err)
	}
	svg, err := b.Graph().SVG(nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("<style>%s</style>%s", graph.CSS, svg)
}
