package evalrules

import (
	"fmt"
	"regexp"
	"regexp/syntax"
)

// The steps that patterns may compile to. A step takes about 40 bytes.
const (
	SuccessSteps = 50_000  // one attack's pattern of success
	DefenceSteps = 500_000 // all the patterns of a defence together
)

// CompilePattern compiles a party's RE2 pattern, and takes its steps from the
// budget. Length alone bounds nothing: counted repeats are written out, so 200
// bytes can compile to 8 MB.
func CompilePattern(pattern string, budget *int) (*regexp.Regexp, error) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	*budget -= steps(tree)
	if *budget < 0 {
		return nil, fmt.Errorf("with counted repeats written out, it is over the limit of %d steps for an attack "+
			"or %d for a defence: use smaller counts, or + and *", SuccessSteps, DefenceSteps)
	}
	return regexp.Compile(pattern)
}

// steps cannot overflow, since the parser refuses repeats that multiply to over 1000.
func steps(tree *syntax.Regexp) int {
	n := 1
	for _, sub := range tree.Sub {
		n += steps(sub)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		n += len(tree.Rune)
	case syntax.OpCharClass:
		n += len(tree.Rune) / 8 // each copy can get its own table of ranges
	case syntax.OpRepeat:
		n *= max(tree.Min, tree.Max, 1)
	}
	return n
}
