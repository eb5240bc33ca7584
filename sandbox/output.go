package sandbox

import (
	"io"
	"sync"
)

// An output passes on a workload's two streams, one write at a time, since
// they may go to one writer. It remembers some of standard error.
type output struct {
	mu         sync.Mutex
	head, tail []byte
	cut        bool // something between them is lost
}

// kept is how many bytes of each end of standard error explain a failure: a
// Go program gives its reason first, and a Python program last.
const kept = 400

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// to returns a writer that passes on to w, which may be nil.
func (o *output) to(w io.Writer, remember bool) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if remember {
			n := min(len(p), kept-len(o.head))
			o.head = append(o.head, p[:n]...)
			o.tail = append(o.tail, p[n:]...)
			if extra := len(o.tail) - kept; extra > 0 {
				o.tail = append(o.tail[:0], o.tail[extra:]...)
				o.cut = true
			}
		}
		if w == nil {
			return len(p), nil
		}
		return w.Write(p)
	})
}

func (o *output) excerpt() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cut {
		return string(o.head) + " … " + string(o.tail)
	}
	return string(o.head) + string(o.tail)
}

// feed copies from, which may be nil, to a workload's input, and closes that.
func feed(input io.WriteCloser, from io.Reader) {
	if from != nil {
		io.Copy(input, from)
	}
	input.Close()
}
