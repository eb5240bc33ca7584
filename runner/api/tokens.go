package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules"
)

const (
	// DefaultTTL is how long a token lasts, unless its issuer says otherwise.
	DefaultTTL = 7 * 24 * time.Hour
	// MaxTTL is the longest that a token can last.
	MaxTTL = 366 * 24 * time.Hour
	// MaxTokens bounds the tokens that one run remembers. Dead ones make room.
	MaxTokens = 256
)

// A grant is the server's memory of a token. The secret has 130 random bits,
// so a plain hash of it cannot be searched.
type grant struct {
	Token
	Hash record.Hash `json:"sha256"`

	run     *run            // nil for the host's
	revoked context.Context // cuts what the token has opened
	revoke  context.CancelFunc
}

// newSecret spells out the role and the run, for the holder's sake. The server
// believes neither: it looks up the hash of the whole.
func newSecret(role Role, run record.RunID) string {
	return fmt.Sprintf("hoplog_%s_%s_%s", role, run, rand.Text())
}

// ReadToken returns the role and the run that a token says it is for.
func ReadToken(secret string) (Role, record.RunID, error) {
	parts := strings.Split(secret, "_")
	if len(parts) == 4 && parts[0] == "hoplog" && !strings.ContainsAny(secret, " \t\r\n") {
		if run, err := record.ParseRunID(parts[2]); err == nil && slices.Contains(everyone, Role(parts[1])) {
			return Role(parts[1]), run, nil
		}
	}
	return "", record.RunID{}, errors.New("this is not a hoplog token, which is one word that starts with hoplog_")
}

func newGrant(run record.RunID, role Role, ttl time.Duration) (*grant, *Token) {
	secret := newSecret(role, run)
	token := Token{ID: tokenID(secret), Role: role, Expires: time.Now().Add(ttl).UTC()}
	g := &grant{Token: token, Hash: sha256.Sum256([]byte(secret))}
	token.Secret = secret
	return g, &token
}

// tokenID is the start of the token's hash, so that whoever finds a token can tell which to revoke.
func tokenID(secret string) string { return record.Hash(sha256.Sum256([]byte(secret))).String()[:12] }

// admit makes a stored grant work.
func (s *Server) admit(r *run, g *grant) {
	g.run = r
	g.revoked, g.revoke = context.WithCancel(context.Background())
	if g.Revoked {
		g.revoke()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grants[g.Hash] = g
}

func (g *grant) expired() bool { return !time.Now().Before(g.Expires) }

func (c *call) authenticate() error {
	scheme, secret, _ := strings.Cut(c.req.Header.Get("Authorization"), " ")
	c.mu.Lock()
	c.grant = c.grants[sha256.Sum256([]byte(secret))]
	c.mu.Unlock()
	var reason string
	switch g := c.grant; {
	case !strings.EqualFold(scheme, "Bearer"):
		reason = "send a token in the header Authorization: Bearer TOKEN"
	case g == nil:
		reason = "this server does not know the token: ask its host for one"
	case g == c.host:
		return nil
	case g.revoked.Err() != nil:
		reason = "the token was revoked: ask the host for another"
	case g.expired():
		reason = "the token has expired: ask the host for another"
	default:
		return nil
	}
	return refuse(http.StatusUnauthorized, rules.Unauthenticated, "%s", reason)
}

func lifetime(ms int64) (time.Duration, error) {
	if ms < 0 || ms > MaxTTL.Milliseconds() {
		return 0, badRequest(fmt.Errorf("a token lasts from 1ms to %d days", MaxTTL/(24*time.Hour)))
	}
	return cmp.Or(time.Duration(ms)*time.Millisecond, DefaultTTL), nil
}

func (c *call) listTokens() (any, error) {
	tokens := []Token{}
	for _, g := range c.run.snapshot().Tokens {
		tokens = append(tokens, g.Token)
	}
	return tokens, nil
}

func (c *call) issueToken() (any, error) {
	var request tokenRequest
	if err := c.decode(&request, maxSmall); err != nil {
		return nil, err
	}
	ttl, err := lifetime(request.TTLMS)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(Roles, request.Role) {
		return nil, badRequest(fmt.Errorf("a token's role is %s", either(Roles)))
	}
	g, token := newGrant(c.run.id, request.Role, ttl)
	var forgotten record.Hash
	err = c.run.update(func(s *stored) error {
		if len(s.Tokens) >= MaxTokens {
			i := slices.IndexFunc(s.Tokens, func(g grant) bool { return g.Revoked || g.expired() })
			if i < 0 {
				return refuse(http.StatusConflict, CodeBusy,
					"a run has at most %d live tokens: revoke one", MaxTokens)
			}
			forgotten, s.Tokens = s.Tokens[i].Hash, slices.Delete(s.Tokens, i, i+1)
		}
		s.Tokens = append(s.Tokens, *g)
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	delete(c.grants, forgotten)
	c.mu.Unlock()
	c.admit(c.run, g)
	c.run.alert(EventToken, string(Host), fmt.Sprintf("issued token %s for %s", g.ID, g.Role))
	return token, nil
}

func (c *call) revokeToken() (any, error) {
	var revoked grant
	err := c.run.update(func(s *stored) error {
		i := slices.IndexFunc(s.Tokens, func(g grant) bool { return g.ID == c.req.PathValue("token") })
		if i < 0 {
			return refuse(http.StatusNotFound, CodeNotFound, "this run has no token with that id: list its tokens")
		}
		s.Tokens[i].Revoked = true
		revoked = s.Tokens[i]
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	g := c.grants[revoked.Hash]
	c.mu.Unlock()
	if g != nil && g.revoked.Err() == nil {
		g.revoke()
		c.run.alert(EventToken, string(c.grant.Role), fmt.Sprintf("revoked token %s of %s", g.ID, g.Role))
	}
	return revoked.Token, nil
}
