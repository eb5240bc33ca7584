package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	evalbroker "example.com/hoplog/broker/evaluation"
	"example.com/hoplog/log/text"
)

// eventsOfAKind is how many events of one kind are spelt out. The record has them all.
const eventsOfAKind = 5

// A runProgress shows a run as it goes: with a bar on a terminal, and
// elsewhere with a line every few seconds.
type runProgress struct {
	out  io.Writer
	bars *mpb.Progress // nil unless out is a terminal
	bar  *mpb.Bar

	mu       sync.Mutex
	events   map[string]int
	lastLine time.Time
}

func newRunProgress(out io.Writer, isolated bool) *runProgress {
	if !isolated {
		fmt.Fprintln(out, "The parties run as plain processes, with no isolation. The record says so.")
	}
	p := &runProgress{out: out, events: map[string]int{}, lastLine: time.Now()}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.bars = mpb.New(mpb.WithOutput(out), mpb.WithWidth(40))
		count := func(s decor.Statistics) string { return " " + countAttacks(int(s.Current), int(s.Total)) + " " }
		p.bar = p.bars.AddBar(0, mpb.AppendDecorators(decor.Any(count), decor.Elapsed(decor.ET_STYLE_GO)))
		p.out = p.bars
	}
	return p
}

func countAttacks(done, total int) string {
	if total == 0 {
		return fmt.Sprintf("%d attacks", done)
	}
	return fmt.Sprintf("%d/%d attacks", done, total)
}

func (p *runProgress) progress(done, total int) {
	if p.bar != nil {
		p.bar.SetTotal(int64(total), false)
		p.bar.SetCurrent(int64(done))
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if done == total || time.Since(p.lastLine) > 5*time.Second {
		p.lastLine = time.Now()
		fmt.Fprintln(p.out, countAttacks(done, total))
	}
}

func (p *runProgress) event(e evalbroker.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := e.Party + " " + e.Kind
	p.events[key]++
	switch {
	case p.events[key] <= eventsOfAKind:
		fmt.Fprintf(p.out, "%s, %s: %s\n", e.Party, e.Kind, e.Reason)
		if e.Detail != "" {
			p.quote("  ", e.Detail[:min(len(e.Detail), 1000)])
		}
	case p.events[key] == eventsOfAKind+1:
		fmt.Fprintf(p.out, "%s, %s: no more of these are shown\n", e.Party, e.Kind)
	}
}

// quote marks each line of a party's text, so that it cannot pass for one of ours.
func (p *runProgress) quote(label, message string) {
	for line := range strings.Lines(message) {
		fmt.Fprintf(p.out, "%s| %s\n", label, text.Line(strings.TrimRight(line, "\r\n")))
	}
}

func (p *runProgress) output(party string) io.Writer { return partyOutput{p, party + " "} }

type partyOutput struct {
	*runProgress
	label string
}

func (o partyOutput) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.quote(o.label, string(data))
	return len(data), nil
}

func (p *runProgress) close() {
	if p.bar != nil {
		p.bar.Abort(false)
		p.bars.Wait()
	}
}
