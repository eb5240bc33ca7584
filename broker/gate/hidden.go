package gate

import (
	"strings"

	"example.com/hoplog/broker/secrets"
)

// newHider returns the run's hider, set to follow its policy.
func newHider(c Config) *secrets.Hider {
	hider := c.Secrets
	if hider == nil {
		hider = secrets.NewHider()
	}
	public := string(c.Policy.Freeze()) + strings.Join(c.Upstreams, "\n")
	if c.Mandate != nil {
		public += string(c.Mandate.Signed)
	}
	hider.Follow(c.Policy, public)
	return hider
}

// discreet returns a message that is fit to record. An error from net/http, for one,
// quotes a URL with whatever its query holds. No hop names the values hidden here.
func (g *Gate) discreet(text string) string { return validText(g.secrets.NewHop().String(text)) }

// GiveFiles has the secrets in the files at a path hidden from now on. See [secrets.Hider.GiveFiles].
func (g *Gate) GiveFiles(path string) { g.secrets.GiveFiles(path) }
