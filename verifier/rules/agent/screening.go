package agentrules

import "example.com/hoplog/verifier/rules/transcript"

// bytesPerToken estimates the tokens of a call whose reply does not count them.
const bytesPerToken = 4

// A Screening lists the decisions that a model's reply needs before the agent gets it.
type Screening struct {
	// Text is set if the whole reply goes to the route answer: for its text, or
	// to be denied because it cannot be read.
	Text  bool
	Calls []*transcript.Call
}

// Screening returns what a reply needs under the /2 rules. The reply is nil if it cannot be read.
func (t *Terms) Screening(reply *transcript.Reply) Screening {
	switch {
	case !t.HoldsCalls():
		return Screening{}
	case reply == nil:
		return Screening{Text: true}
	}
	return Screening{Text: t.Policy.ReadsText() && (reply.API != "" || reply.Text() != ""), Calls: reply.Calls()}
}

// Tokens returns what a model call costs a budget. Where the reply does not say,
// or ends before it has, that is estimated: leaving usage out must not make a call free.
func (d *Decided) Tokens(status int, reply *transcript.Reply) int64 {
	var used transcript.Usage
	var said int
	if reply != nil {
		used = reply.Usage
		said = len(reply.All())
	}
	if status/100 != 2 {
		return used.Input + used.Output
	}
	if used.Input == 0 {
		used.Input = int64(d.Judgement.size/bytesPerToken) + 1
	}
	if used.Output == 0 || reply.Finish == transcript.Unfinished {
		used.Output = max(used.Output, int64(said/bytesPerToken))
	}
	return used.Input + used.Output
}
