package vectors

import (
	"strings"

	corpusrules "example.com/hoplog/verifier/rules/corpus"
)

func corporaV2(v *set) {
	trial := func(name, why, want, findings, decision string) {
		v.corpus("v2-"+name, why, want, func(c *corpusScene) {
			c.rules = corpusrules.Name2
			c.start(corpusDiff)
			c.begin(1, true)
			c.write(corpusrules.FindingsFile, findings)
			if decision == corpusrules.Failed {
				c.admit(nthFinding, "")
			}
			c.end(decision)
			c.results(decision == corpusrules.Passed)
		})
	}
	const holds = "VALID results=PASS commitments=PASS"
	exact := strings.Replace(corpusBlocks, `"line":1`, `"line":2`, 1)
	trial("honest", "The finding is at the very line.", holds, exact, corpusrules.Passed)
	trial("span-admitted", "A finding that only spans the line is not at it.", holds, corpusBlocks,
		corpusrules.Failed)
	trial("span-passed", "A finding that only spans the line is passed.", "INVALID results=FAIL", corpusBlocks,
		corpusrules.Passed)
}
