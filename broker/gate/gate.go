// Package gate is the one path by which an agent acts: decide, record, and
// only then deliver.
//
// Freeze [Config.Frozen] into a run, call [New] once it has started, and state
// its [Gate.Coverage]. Then pass every request to [Gate.Decide]. Send only what
// it returns a [Pass] for, and record the result through that pass.
package gate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"example.com/hoplog/broker/approvals"
	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/text"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// Rules is the name to freeze for a run that uses the gate.
const Rules = agentrules.Name2

const (
	// maxDeniedBytes keeps an agent from filling the disk with what it may not send.
	maxDeniedBytes = 256 << 20
	// maxNotices keeps it from filling the terminal.
	maxNotices = 20

	broker = "broker"
)

// ErrClosed is returned once [Gate.Close] has been called.
var ErrClosed = errors.New("the run has ended")

// Config says what a gate enforces.
type Config struct {
	Policy  *policy.Policy
	Mandate *agentrules.Mandate // optional
	// Upstreams are the base URLs of the models and MCP servers that the
	// operator named. They are exempt from the private-address rule.
	Upstreams []string

	// Account is set if the run shares its limits with the rest of a series.
	Account *Account

	// Secrets hides the run's secrets. Set it if values were passed in, or hidden before the freeze.
	Secrets *secrets.Hider
	// Approvals is where asks wait. Without one, each is refused.
	Approvals *approvals.Queue
	// Notice, if set, gets a line for each wait and for the first denials,
	// safe for a terminal. Calls do not overlap.
	Notice func(string)
	// Resolve replaces the system's resolver.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	// Now replaces the clock.
	Now func() time.Time
}

// Frozen returns the content that the run's freeze hop must hold.
func (c Config) Frozen() []journal.Content {
	frozen := []journal.Content{
		journal.Bytes(agentrules.ContentPolicy, c.Policy.Freeze()),
		journal.JSON(agentrules.ContentUpstreams, c.Upstreams),
	}
	if c.Mandate != nil {
		frozen = append(frozen, journal.Bytes(agentrules.ContentMandate, c.Mandate.Signed))
	}
	return frozen
}

// A Gate decides and records the actions of one run. It is safe for concurrent use.
type Gate struct {
	journal *journal.Journal
	config  Config
	terms   *agentrules.Terms
	adviser *adviser // nil unless a rule reads advice
	secrets *secrets.Hider

	life    context.Context // ends with the reason that the gate shut
	shut    context.CancelCauseFunc
	waiters sync.WaitGroup
	notices sync.Mutex

	// mu makes the order of decisions the order of the chain. Nothing waits for the
	// log or a person while it is held, and only a shared budget waits for the disk.
	mu          sync.Mutex
	state       *agentrules.State
	listings    agentrules.Listings
	budget      *sharedBudget // nil unless the mandate has one
	last        time.Time
	denials     int64
	deniedBytes int
}

// New returns the gate of a running run that has frozen c.Frozen().
func New(j *journal.Journal, c Config) (*Gate, error) {
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Resolve == nil {
		c.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if err := c.Check(j.Origin()); err != nil {
		return nil, err
	}
	terms := &agentrules.Terms{Policy: c.Policy, Mandate: c.Mandate, Upstreams: c.Upstreams}
	g := &Gate{journal: j, config: c, terms: terms, state: agentrules.NewState(terms), secrets: newHider(c)}
	if c.Mandate.SharesBudget() {
		g.budget = newSharedBudget(j.Dir(), c.Mandate)
	}
	if c.Policy.ReadsAdvice() {
		g.adviser = newAdviser()
	}
	g.life, g.shut = context.WithCancelCause(context.Background())
	go func() {
		select {
		case <-j.Failed():
			g.shut(j.Err())
		case <-g.life.Done():
		}
	}()
	return g, nil
}

// Check reports what would make [New] fail for a run in this log, so that a
// caller can find out before it opens one.
func (c Config) Check(origin string) error {
	for _, base := range c.Upstreams {
		if _, err := policy.Target(&policy.Request{URL: base}); err != nil {
			return fmt.Errorf("an upstream cannot be used: %w", err)
		}
	}
	if c.Mandate == nil {
		return nil
	}
	if c.Mandate.Origin != origin {
		return fmt.Errorf("the mandate is for the log %s, and this run is in %s: sign one with --origin %[2]s",
			c.Mandate.Origin, origin)
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	return c.Mandate.InForce(c.Now())
}

// Policy returns the policy that the gate enforces.
func (g *Gate) Policy() *policy.Policy { return g.config.Policy }

// Done is closed once the gate lets nothing more through.
func (g *Gate) Done() <-chan struct{} { return g.life.Done() }

// Err returns why the gate shut by itself, in which case the run must fail.
func (g *Gate) Err() error {
	if err := context.Cause(g.life); err != ErrClosed {
		return err
	}
	return nil
}

// Close withdraws what waits and refuses later requests. Results can still be
// recorded until the run ends. It returns [Gate.Err].
func (g *Gate) Close() error {
	g.mu.Lock()
	g.shut(ErrClosed)
	g.mu.Unlock()
	g.waiters.Wait()
	return g.Err()
}

// now returns the time for a hop that rules read, exactly as it is recorded.
// It never goes back. The caller holds mu.
func (g *Gate) now() time.Time {
	if now := g.config.Now().Truncate(time.Microsecond); now.After(g.last) {
		g.last = now
	}
	return g.last
}

// broken shuts the gate if err is not nil: the state may no longer match the chain.
func (g *Gate) broken(err error) error {
	if err != nil {
		g.shut(err)
	}
	return err
}

func (g *Gate) notice(format string, args ...any) {
	if g.config.Notice != nil {
		g.notices.Lock()
		defer g.notices.Unlock()
		g.config.Notice(text.Short(fmt.Sprintf(format, args...), 400))
	}
}
