package text

import (
	"fmt"
	"strings"
)

// Count returns a number with a regular English noun, as in "1 hop" or "3 sandboxes".
func Count[N int | uint64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "x") || strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
