package rules

import "slices"

// Superseded reports whether the table has a later version of these rules.
// Such rules still replay, but no run goes on under them.
func Superseded(rules string) bool {
	own, known := find(rules)
	return known && slices.ContainsFunc(table, func(r row) bool { return r.kind == own.kind && r.version > own.version })
}
