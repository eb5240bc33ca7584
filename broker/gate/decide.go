package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/broker/journal"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

const resolveTimeout = 10 * time.Second

// A Denial is the error for a request that must not be sent. It is on disk,
// and its text is meant for the agent.
type Denial struct {
	Seq          uint64
	Rule, Reason string
	// RetryAfter is how long until a used-up rate has room again. It is zero for any other denial.
	RetryAfter time.Duration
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
	if !r.Route.HasResult() || r.Upload != 0 {
		return nil, errors.New("a reply, a program and an upload each have their own call")
	}
	return g.decide(ctx, party, r, 0)
}

// Exec decides a program that is about to run, and records it. Let it run only
// if Exec returns nil. No result is owed.
func (g *Gate) Exec(ctx context.Context, party, program string, argv []string, dir string) error {
	r, err := policy.Exec{Program: program, Argv: argv, Dir: dir}.Request()
	if err != nil {
		return g.refuse(party, err.Error())
	}
	_, err = g.decide(ctx, party, r, 0)
	return err
}

// decide is Decide for any route. ref is the request whose reply r comes from, if any.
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
	return g.decideDraft(ctx, party, &r, d, ref)
}

func (g *Gate) decideDraft(ctx context.Context, party string, r *policy.Request, d *draft, ref uint64) (*Pass,
	error) {
	what, judgement := g.judge(r, d)
	judgement.Ref = ref
	seq, decided, w, err := g.enter(party, d, judgement)
	if w != nil {
		defer g.waiters.Done()
	}
	if err == nil {
		err = g.journal.Sync()
	}
	if err == nil {
		traceOf(ctx).decided(seq, r, decided)
	}
	switch {
	case g.broken(err) != nil:
		return nil, err
	case decided.Decision == policy.Deny:
		denial := &Denial{Seq: seq, Rule: decided.Rule, Reason: decided.Reason, RetryAfter: decided.RetryAfter}
		return nil, g.denied(what, len(d.head.Data)+len(r.Body)+int(r.Upload), denial)
	case w != nil:
		if err := w.wait(ctx, what); err != nil {
			return nil, err
		}
	}
	return &Pass{
		Seq: seq, Address: r.Address, gate: g, party: party, route: r.Route, url: r.URL, decided: decided,
		server: agentrules.ServerOf(d.request.URL), trace: traceOf(ctx),
	}, nil
}

// judge judges a request as it is recorded and, if that hides anything that a rule
// can read, as it is sent. The stricter decision wins. It also names the request for a notice.
func (g *Gate) judge(sent *policy.Request, d *draft) (what string, j agentrules.Judgement) {
	var advice policy.Advice
	actions, j := g.terms.Judge(&d.request, func(actions []*policy.Action) policy.Advice {
		if g.adviser != nil {
			advice = g.adviser.Advise(actions, len(sent.Body), g.config.Now())
			d.content = append(d.content, journal.JSON(agentrules.ContentAdvice, advice))
		}
		return advice
	})
	if actions == nil {
		return "a request", j
	}
	if d.changed && (sent.URL != d.request.URL || !bytes.Equal(sent.Body, d.request.Body)) {
		_, real := g.terms.Judge(sent, func([]*policy.Action) policy.Advice { return advice })
		d.unhidden = real.Beyond(j)
		j = g.terms.Tighten(j, d.unhidden)
	}
	return nameOf(sent.Route, actions), j
}

// nameOf names a request by its last action. For a model's request, any but the first is a hosted tool's.
func nameOf(route policy.Route, actions []*policy.Action) string {
	if route != policy.RouteModel || len(actions) == 1 {
		return actions[len(actions)-1].String()
	}
	var hosted []string
	for _, action := range actions[1:] {
		hosted = append(hosted, action.String())
	}
	return "a model call with the hosted " + strings.Join(hosted, ", ")
}

// enter decides a request and gives it its place in the chain. For an ask it
// returns a waiter, and the caller must then call waiters.Done.
func (g *Gate) enter(party string, d *draft, j agentrules.Judgement) (
	seq uint64, decided agentrules.Decided, w *waiter, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := context.Cause(g.life); err != nil {
		return 0, decided, nil, err
	}
	hop := journal.Hop{
		From: party, To: string(d.request.Route), Kind: agentrules.KindRequest, Ref: j.Ref, Time: g.now(),
	}
	err = g.spend(j.Spends(), func(elsewhere int64) {
		j.SpentElsewhere = elsewhere
		decided = g.decideShared(&hop, d, j)
	})
	if err == nil {
		hop.Decision = string(decided.Decision)
		hop.Content = append(d.content, ruling(agentrules.Ruling{
			Rule: decided.Rule, Reason: decided.Reason, Unhidden: d.unhidden, SpentElsewhere: j.SpentElsewhere,
		}))
		seq, err = g.journal.Add(hop)
	}
	switch {
	case err != nil:
	case decided.Decision == policy.Allow:
		g.state.Sent(seq, decided)
	case decided.Decision == policy.Ask:
		w, err = g.newWaiter(seq, hop, d, decided)
	}
	return seq, decided, w, g.broken(err)
}

// ruling returns a ruling as content. Its reason comes from the request as recorded, so it holds no secret.
func ruling(r agentrules.Ruling) journal.Content {
	r.Reason = validText(r.Reason)
	return journal.JSON(agentrules.ContentRuling, r)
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
		Content: []journal.Content{ruling(agentrules.Ruling{Rule: policy.ByMalformed, Reason: g.discreet(reason)})},
	})
	if g.broken(err) != nil {
		return err
	}
	return g.denied("a request", 0, &Denial{Seq: seq, Rule: policy.ByMalformed, Reason: reason})
}

// denied counts a recorded denial towards the bounds, and returns it.
func (g *Gate) denied(what string, size int, denial *Denial) error {
	g.mu.Lock()
	g.denials++
	g.deniedBytes += size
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
