package policy

import (
	"testing"

	"pgregory.net/rapid"
)

func TestTheShortcutMissesNoCredentialHeader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(credential.String()).Draw(t, "name")
		if !mayNameCredential(name) {
			t.Fatalf("%q is missed", name)
		}
	})
}
