package canary

import "strings"

// A window is the last [Length] letters of some reading of a text, five bits each.
type window struct{ high, low uint64 }

func (w window) push(letter byte) window {
	return window{(w.high<<5 | w.low>>59) & (1<<(5*Length-64) - 1), w.low<<5 | uint64(letter)}
}

func (w window) hash() uint64 { return w.low * 0x9e3779b97f4a7c15 }

// An alphabet gives each byte's value plus one, or zero for a byte outside it.
type alphabet [256]byte

func newAlphabet(spellings ...string) *alphabet {
	var a alphabet
	for _, digits := range spellings {
		for i := range len(digits) {
			a[digits[i]] = byte(i + 1)
		}
	}
	return &a
}

const (
	upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	lower = "abcdefghijklmnopqrstuvwxyz"
)

var (
	letters   = newAlphabet(upper, lower)
	hexDigits = newAlphabet("0123456789abcdef", "0123456789ABCDEF")
)

// A radix is an encoding in which each digit stands for a fixed number of bits.
type radix struct {
	name   string
	digits *alphabet
	width  uint // bits in a digit
	step   uint // a byte can end at every step-th bit
}

var radixes = [...]radix{
	{"hex", hexDigits, 4, 4},
	{"base32", newAlphabet(upper+"234567", lower), 5, 1},
	{"base64", newAlphabet(upper+lower+"0123456789+/", upper+lower+"0123456789-_"), 6, 2},
}

// A decoder reads a text as one long string of bits. Nothing says where an
// encoded passage starts, so it cuts that string into bytes at every possible
// offset, and keeps a window for each.
type decoder struct {
	bits, count uint
	previous    byte
	windows     [8]window
}

// A scanner reads a text in every encoding at once. Its state has a fixed
// size, so the text may arrive in pieces that are cut anywhere.
type scanner struct {
	set   *Set
	own   string
	match *Match

	plain, unescaped window
	escape           []byte // a percent sign and the hex digits after it so far
	decoders         [len(radixes)]decoder
}

// block is how much text each reading takes in turn. It bounds the work after
// a match, and the time for which a search keeps [Set.Add] waiting.
const block = 4096

func (s *scanner) scan(text string) {
	for text != "" && s.match == nil {
		piece := text[:min(len(text), block)]
		text = text[len(piece):]
		s.set.mu.RLock()
		if len(s.set.spellings) > 0 {
			s.scanLetters(piece)
			for i := range radixes {
				s.scanRadix(piece, &radixes[i], &s.decoders[i])
			}
		}
		s.set.mu.RUnlock()
	}
}

// scanLetters reads the text as it stands, and with its URL escapes undone.
func (s *scanner) scanLetters(text string) {
	for i := range len(text) {
		c := text[i]
		s.read(&s.plain, c, "")
		switch {
		case len(s.escape) == 2 && hexDigits[c] != 0:
			s.read(&s.unescaped, (hexDigits[s.escape[1]]-1)<<4|(hexDigits[c]-1), "URL-encoded")
			s.escape = s.escape[:0]
		case len(s.escape) == 1 && hexDigits[c] != 0:
			s.escape = append(s.escape, c)
		case c == '%':
			s.escape = append(s.escape[:0], c)
		default:
			s.escape = s.escape[:0]
			s.read(&s.unescaped, c, "URL-encoded")
		}
	}
}

func (s *scanner) scanRadix(text string, r *radix, d *decoder) {
	for i := range len(text) {
		c := text[i]
		if digit := r.digits[c]; digit != 0 {
			d.bits, d.count = d.bits<<r.width|uint(digit-1), d.count+r.width
			for back := r.width; back > 0; {
				back -= r.step
				s.read(&d.windows[(d.count-back)%8], byte(d.bits>>(back%8)), r.name)
			}
		} else if d.previous == '0' && c|' ' == 'x' {
			d.count -= r.width // the zero of a 0x prefix was no digit
		}
		d.previous = c
	}
}

// read moves a window on by one decoded byte.
func (s *scanner) read(w *window, c byte, encoding string) {
	letter := letters[c]
	if letter == 0 {
		return
	}
	*w = w.push(letter)
	if bit := w.hash() >> (s.set.shift % 64); s.set.filter[bit/64]&(1<<(bit%64)) != 0 {
		s.confirm(*w, encoding)
	}
}

func (s *scanner) confirm(w window, encoding string) {
	match, ok := s.set.spellings[w]
	if !ok || match.Canary == s.own || s.match != nil {
		return
	}
	if encoding != "" {
		match.Form = strings.TrimPrefix(match.Form+", "+encoding, "plain, ")
	}
	s.match = &Match{match.Canary, match.Form}
}
