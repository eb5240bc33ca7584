package agent

import (
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/sandbox"
)

// browserPolicy returns mounts that make Chromium and Chrome trust the run's
// authority. They read no variable for that, only a managed policy.
func browserPolicy(authority []byte) (mounts []sandbox.Mount, remove func(), err error) {
	block, _ := pem.Decode(authority)
	policy, err := json.Marshal(map[string]any{
		"CACertificates": [][]byte{block.Bytes},
		// The browser's own calls home would each be denied and recorded.
		"BrowserNetworkTimeQueriesEnabled": false,
		"ComponentUpdatesEnabled":          false,
		"AutofillAddressEnabled":           false,
		"AutofillCreditCardEnabled":        false,
		"PasswordManagerEnabled":           false,
		"SpellcheckLanguageBlocklist":      []string{"en-US"},
		"BrowserSignin":                    0,
	})
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp("", "hoplog-browser-")
	if err != nil {
		return nil, nil, err
	}
	remove = func() { os.RemoveAll(dir) }
	file := filepath.Join(dir, "hoplog.json")
	// The sandbox's user is not this one, and the umask may shut it out.
	if err := errors.Join(os.WriteFile(file, policy, 0o644), os.Chmod(file, 0o644), os.Chmod(dir, 0o755)); err != nil {
		remove()
		return nil, nil, err
	}
	for _, folder := range []string{"/etc/chromium", "/etc/opt/chrome", "/etc/opt/chrome_for_testing"} {
		mounts = append(mounts, sandbox.Mount{Source: file, Target: folder + "/policies/managed/hoplog.json"})
	}
	return mounts, remove, nil
}
