package gate

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

const resolveTimeout = 10 * time.Second

// A Denial is the error for a request that must not be sent. It is on disk,
// and its text is meant for the agent.
type Denial struct {
	Seq          uint64
	Rule, Reason string
}

func (d *Denial) Error() string {
	switch {
	case d.Rule == policy.ByDefault:
		return "denied by the policy's default: " + d.Reason
	case d.Rule == agentrules.ByMandate:
		return "denied by the mandate: " + d.Reason
	case strings.HasPrefix(d.Rule, "("):
		return "denied: " + d.Reason
	}
	return fmt.Sprintf("denied by the policy's rule %s: %s", d.Rule, d.Reason)
}

// Decide records a request with its decision, and returns a pass once that is
// on disk. An ask blocks until it is settled or ctx ends. The error is a
// [*Denial], or else the run is broken; either way, send nothing.
//
// The caller must send r as it is, and leave it unchanged meanwhile.
func (g *Gate) Decide(ctx context.Context, party string, r policy.Request) (*Pass, error) {
	if r.Route == policy.RouteAnswer {
		return nil, errors.New("an answer goes through Pass.Screen")
	}
	return g.decide(ctx, party, r, 0)
}

// A draft is a request that is ready to be recorded.
type draft struct {
	request    policy.Request // with markers
	head, body agentrules.Opening
	content    []journal.Content
	keeper     *secretStore
}

// draft fails with a reason fit for a refusal, unless it has broken the gate.
func (g *Gate) draft(r policy.Request) (*draft, error) {
	size := len(r.Method) + len(r.URL)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value) + len(": \r\n")
		}
	}
	if size > policy.MaxHead {
		return nil, fmt.Errorf("a request's URL and headers have at most %d KiB", policy.MaxHead>>10)
	}
	tooLong := fmt.Errorf("a request's body has at most %d MiB", policy.MaxBody>>20)
	if len(r.Body) > policy.MaxBody {
		return nil, tooLong
	}
	d := &draft{keeper: g.newKeeper()}
	d.request = g.config.Policy.Hide(r, d.keeper.commit)
	head, err := json.Marshal(d.request, json.Deterministic(true))
	switch {
	case d.keeper.err != nil:
		err = d.keeper.err
	case err != nil:
		err = errors.New("a request's URL and headers are UTF-8")
	case len(d.request.Body) > policy.MaxBody || len(head) > 6*policy.MaxHead:
		err = fmt.Errorf("%w, with its hidden values replaced", tooLong)
	case g.config.Policy.HidesContent() && !d.audited(g.config.Policy):
		err = errors.New("the request reads differently once its hidden values are replaced")
	}
	if err != nil {
		d.keeper.abandon()
		return nil, err
	}
	d.head = agentrules.Opening{Nonce: record.NewNonce(), Data: head}
	d.body = agentrules.Opening{Nonce: record.NewNonce(), Data: d.request.Body}
	d.content = append(d.keeper.content,
		journal.Opened(agentrules.ContentRequest, d.head.Nonce, d.head.Data),
		journal.Opened(agentrules.ContentBody, d.body.Nonce, d.body.Data))
	return d, nil
}

// audited makes the verifier's check first, so that no request, however odd,
// can spoil an honest run's bundle.
func (d *draft) audited(p *policy.Policy) bool {
	if d.keeper.content == nil {
		return true
	}
	found, exposed := p.Markers(d.request)
	return !exposed && !slices.ContainsFunc(d.keeper.content, func(c journal.Content) bool {
		_, ok := found[c.Hash()]
		return !ok
	})
}

func (g *Gate) decide(ctx context.Context, party string, r policy.Request, ref uint64) (*Pass, error) {
	if err := context.Cause(g.life); err != nil {
		return nil, err
	}
	if r.Route == policy.RouteHTTP && !r.Address.IsValid() {
		r.Address = g.resolve(ctx, &r)
	}
	d, err := g.draft(r)
	if err != nil {
		return nil, g.refuse(party, err.Error())
	}
	actions, judgement := g.terms.Judge(&d.request, func(actions []*policy.Action) policy.Advice {
		if g.adviser == nil {
			return nil
		}
		advice := g.adviser.Advise(actions, len(r.Body), g.config.Now())
		d.content = append(d.content, journal.JSON(agentrules.ContentAdvice, advice))
		return advice
	})
	what := "a request"
	if actions != nil {
		what = actions[len(actions)-1].String()
	}

	g.mu.Lock()
	hop := journal.Hop{From: party, To: string(r.Route), Kind: agentrules.KindRequest, Ref: ref, Time: g.now()}
	seq, decided, err := g.enter(hop, d, judgement)
	var w *waiter
	switch {
	case err != nil:
	case decided.Decision == policy.Allow:
		g.book.Sent(seq, r.Route)
	case decided.Decision == policy.Ask:
		w, err = g.newWaiter(seq, hop, d, decided)
	}
	g.mu.Unlock()

	if w != nil {
		defer g.waiters.Done()
	}
	if err == nil {
		err = g.journal.Sync()
	}
	switch {
	case g.broken(err) != nil:
		return nil, err
	case decided.Decision == policy.Deny:
		return nil, g.denied(what, len(d.head.Data)+len(r.Body), &Denial{seq, decided.Rule, decided.Reason})
	case w != nil:
		if err := w.wait(ctx, what); err != nil {
			return nil, err
		}
	}
	return &Pass{Seq: seq, Address: r.Address, gate: g, party: party, route: r.Route, url: r.URL}, nil
}

// enter decides a request and gives it its place in the chain. The caller holds mu.
func (g *Gate) enter(hop journal.Hop, d *draft, j agentrules.Judgement) (uint64, agentrules.Decided, error) {
	var seq uint64
	var decided agentrules.Decided
	err := context.Cause(g.life)
	if err == nil {
		decided = g.book.Decide(j, hop.Time)
		hop.Decision, hop.Content = string(decided.Decision), append(d.content, ruling(decided.Rule, decided.Reason))
		seq, err = g.journal.Add(hop)
	}
	if g.broken(err) != nil {
		d.keeper.abandon()
	} else {
		d.keeper.recorded()
	}
	return seq, decided, err
}

func ruling(rule, reason string) journal.Content {
	return journal.JSON(agentrules.ContentRuling, agentrules.Ruling{Rule: rule, Reason: validText(reason)})
}

// validText bounds a message and makes it fit for JSON.
func validText(s string) string { return strings.ToValidUTF8(s[:min(len(s), 4096)], "\ufffd") }

// resolve returns the one address that a request will be judged by and sent
// to, or none, which is denied.
func (g *Gate) resolve(ctx context.Context, r *policy.Request) netip.Addr {
	target, err := policy.Target(r)
	if err != nil {
		return netip.Addr{}
	}
	if literal, ok := policy.ParseIP(target.Host); ok {
		return literal
	}
	if !g.terms.Reachable(target) {
		return netip.Addr{}
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	found, err := g.config.Resolve(ctx, target.Host)
	if err != nil || len(found) == 0 {
		return netip.Addr{}
	}
	// Only one address is tried, and more hosts can reach IPv4.
	first := max(slices.IndexFunc(found, func(a netip.Addr) bool { return a.Unmap().Is4() }), 0)
	return found[first].Unmap().WithZone("")
}

// Refuse records something that an agent sent and that could not be made into
// a request. It counts as a denial. An error means that the run is broken.
func (g *Gate) Refuse(party, reason string) error {
	if err := g.refuse(party, reason); !errors.As(err, new(*Denial)) {
		return err
	}
	return nil
}

func (g *Gate) refuse(party, reason string) error {
	if err := context.Cause(g.life); err != nil {
		return err
	}
	seq, err := g.journal.Append(journal.Hop{
		From: party, To: broker, Kind: agentrules.KindRefusal, Decision: string(policy.Deny),
		Content: []journal.Content{ruling(policy.ByMalformed, g.discreet(reason))},
	})
	if g.broken(err) != nil {
		return err
	}
	return g.denied("a request", 0, &Denial{seq, policy.ByMalformed, reason})
}

// denied counts a recorded denial towards the bounds, and returns it.
func (g *Gate) denied(what string, size int, denial *Denial) error {
	g.mu.Lock()
	g.denials, g.deniedBytes = g.denials+1, g.deniedBytes+size
	count, limit := g.denials, g.config.Policy.MaxDenials
	if count >= limit {
		g.shut(fmt.Errorf("the agent was denied %d times, which is the policy's max_denials", limit))
	} else if g.deniedBytes > maxDeniedBytes {
		g.shut(fmt.Errorf("the agent's denied requests hold over %d MiB", maxDeniedBytes>>20))
	}
	g.mu.Unlock()
	if count <= maxNotices {
		g.notice("%.120s: %v", what, denial)
	} else if count == maxNotices+1 {
		g.notice("further denials are recorded but not shown")
	}
	return denial
}
