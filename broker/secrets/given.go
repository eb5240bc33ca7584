package secrets

import (
	"strings"

	"example.com/hoplog/verifier/rules/policy"
)

// Give notes a named value that is passed in to the run, such as a variable of
// the environment. Unless it is plainly a setting, it is hidden wherever it appears.
func (h *Hider) Give(name, value string) { h.finder.give(name, strings.TrimSpace(value)) }

// Learn remembers the secrets in a text, and hides nothing yet. A caller that has all its
// texts at hand can so have a value hidden where it stands before what gives it away.
func (h *Hider) Learn(text string) { h.finder.search([]byte(text)) }

// GiveEnvironment is [Hider.Give] for an environment that is inherited whole. Few
// of its variables are secrets, so only their names and their look count.
func (h *Hider) GiveEnvironment(environment []string) {
	for _, setting := range environment {
		name, value, _ := strings.Cut(setting, "=")
		if weigh(name).admits(value) {
			h.Give(name, value)
		} else {
			h.Learn(value)
		}
	}
}

// GiveHeader is [Hider.Give] for a header that is added to requests. It returns the credentials in it.
func (h *Hider) GiveHeader(header map[string][]string) (all []string) {
	for name, values := range header {
		for _, value := range values {
			if policy.IsCredentialHeader(name) {
				all = append(all, credentials(name, value)...)
			} else if !isOrdinary(value) && !strings.Contains(value, ",") {
				h.Give(name, value)
			}
		}
	}
	for _, credential := range all {
		h.finder.remember(credential, minGiven)
	}
	return all
}
