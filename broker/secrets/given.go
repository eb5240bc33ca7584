package secrets

import (
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/log/text"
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

// GiveFolder is [Hider.Give] for the files in which a project keeps its secrets. An
// agent that can read the folder may quote a value from one without its name.
func (h *Hider) GiveFolder(dir string) {
	const maxFile = 1 << 20
	entries, _ := os.ReadDir(dir) // a folder that cannot be read shows the agent nothing either
	names := []string{".git/config", ".git-credentials", ".netrc", ".npmrc", ".pypirc"}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, ".env") || strings.HasSuffix(name, ".env") {
			names = append(names, name)
		}
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if content, err := text.Read(path, maxFile); err == nil {
			h.Learn(string(content))
		}
	}
}
