package text

import (
	"fmt"
	"strings"
)

// Count returns a number with a regular English noun, as in "1 hop", "3 sandboxes" or "2 entries".
func Count[N ~int | ~int64 | ~uint32 | ~uint64](n N, noun string) string {
	ends := func(suffix string) bool { return strings.HasSuffix(noun, suffix) }
	switch {
	case n == 1:
	case ends("s"), ends("x"), ends("ch"), ends("sh"):
		noun += "es"
	case ends("y") && !ends("ay") && !ends("ey") && !ends("oy"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
