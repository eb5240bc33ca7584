package corpusrules

import (
	"fmt"
	"strings"
	"testing"

	"example.com/hoplog/log/record"
)

func TestAllThatATrialLeavesIsBounded(t *testing.T) {
	// Only the claimed sizes are large.
	hops := []*record.Hop{file(FindingsFile, clean)}
	for n := 1; n <= 16; n++ {
		large := file(fmt.Sprint("file", n), "")
		large.Openings[1].Size = 16 << 20
		hops = append(hops, large)
		o := judge(t, Assertion{Kind: FindingAbsent, File: "z"}, hops...)
		if over := n == 16; (o.Decision() == Error) != over || strings.Contains(o.Checks[0].Detail, "256 MiB for all") != over {
			t.Errorf("with a review and %d files of 16 MiB: %+v", n, o.Checks)
		}
	}
}
