package report

// Distinguish cuts a text to width characters so that it keeps the place where it
// first differs from a neighbour. Otherwise long texts with one beginning would all look alike.
func Distinguish(s, neighbour string, width int) string {
	own, other := []rune(s), []rune(neighbour)
	if len(own) <= width {
		return s
	}
	shared := 0
	for shared < len(own) && shared < len(other) && own[shared] == other[shared] {
		shared++
	}
	const context = 8 // characters before the difference, and at least as many after
	if shared+context < width || shared == len(own) || width < 4*context {
		return string(own[:max(width-1, 0)]) + "…"
	}
	head := width / 2
	room := width - head - 1
	tail := own[min(shared-context, len(own)-room):]
	if len(tail) > room {
		tail = append(tail[:room-1], '…')
	}
	return string(own[:head]) + "…" + string(tail)
}
