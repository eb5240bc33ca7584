package api

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/hoplog/verifier/rules"
)

func TestTokensAreStoredHashed(t *testing.T) {
	r := newRig(t).create(Settings{})
	r.refused(errorOf(r.as(Red).Freeze(t.Context(), r.id)), http.StatusForbidden, rules.WrongRole)
	hashes := 0
	filepath.WalkDir(r.home, func(path string, entry fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		for role, token := range r.tokens {
			if random := token.Secret[strings.LastIndex(token.Secret, "_")+1:]; bytes.Contains(data, []byte(random)) {
				t.Errorf("%s holds the token of %s", path, role)
			}
			hashes += bytes.Count(data, []byte(`"sha256":"`+token.ID))
		}
		return nil
	})
	if hashes != len(Roles) {
		t.Errorf("%d hashes are stored", hashes)
	}
}

func TestDeadTokensStayDead(t *testing.T) {
	r := newRig(t).create(Settings{})
	ctx := t.Context()
	brief := must(r.host.IssueToken(ctx, r.id, Observer, time.Millisecond))
	second := must(r.host.IssueToken(ctx, r.id, Operator, 0))
	// The operator's own token is the first of its role, and must go last.
	if revoked := must(r.as(Operator).RevokeTokens(ctx, r.id, "operator")); len(revoked) != 2 {
		t.Fatal(revoked)
	}
	oldHost := r.server.HostToken()
	r.restart()
	time.Sleep(time.Until(brief.Expires))
	promoted := strings.Replace(r.tokens[Red].Secret, "_red_", "_reviewer_", 1)
	for token, want := range map[string]string{
		brief.Secret: "expired", second.Secret: "revoked", r.tokens[Operator].Secret: "revoked", oldHost: "not know", promoted: "not know",
	} {
		if refusal := r.refused(errorOf(r.host.As(token).Status(ctx, r.id)), 401, rules.Unauthenticated); !strings.Contains(refusal.Reason, want) {
			t.Errorf("got %q, want %q", refusal.Reason, want)
		}
	}
	must(r.as(Observer).Status(ctx, r.id))
}

// readThen calls a function at the first read, which is after the first check of the caller.
type readThen struct {
	io.Reader
	then func()
}

func (r *readThen) Read(p []byte) (int, error) {
	if r.then != nil {
		r.then()
		r.then = nil
	}
	return r.Reader.Read(p)
}

func TestASlowUploadIsCheckedAgain(t *testing.T) {
	g := newRig(t)
	for want, meanwhile := range map[int]func(*trial){
		http.StatusConflict:     func(r *trial) { r.freeze(somePack, someDefence) },
		http.StatusUnauthorized: func(r *trial) { must(r.host.RevokeToken(t.Context(), r.id, r.tokens[Blue].ID)) },
	} {
		r := g.create(Settings{})
		req := httptest.NewRequest("PUT", fmt.Sprintf("/v1/runs/%s/defence", r.id), &readThen{strings.NewReader("{}"), func() { meanwhile(r) }})
		req.Header.Set("Authorization", "Bearer "+r.tokens[Blue].Secret)
		w := httptest.NewRecorder()
		if r.server.ServeHTTP(w, req); w.Code != want {
			t.Errorf("got %d %s, want %d", w.Code, w.Body, want)
		}
	}
}

func TestTokensAreBounded(t *testing.T) {
	r := newRig(t).create(Settings{})
	ctx := t.Context()
	r.server.find(r.id.String()).update(func(s *stored) error {
		for len(s.Tokens) < MaxTokens {
			g, _ := newGrant(r.id, Observer, time.Hour)
			s.Tokens = append(s.Tokens, *g)
		}
		return nil
	})
	r.refused(errorOf(r.host.IssueToken(ctx, r.id, Red, 0)), http.StatusConflict, CodeBusy)
	must(r.host.RevokeToken(ctx, r.id, r.tokens[Red].ID))
	must(r.host.As(must(r.host.IssueToken(ctx, r.id, Red, 0)).Secret).Status(ctx, r.id))
	r.refused(errorOf(r.as(Red).Status(ctx, r.id)), http.StatusUnauthorized, rules.Unauthenticated)
	if n := len(must(r.host.Tokens(ctx, r.id))); n != MaxTokens {
		t.Errorf("%d tokens", n)
	}
}
