package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/home"
)

// A client is a token that is in use.
type client struct {
	Token
	keys secrets.Keys // the gateway's real keys, and the token itself
	// life ends when the token is revoked or stopped, or expires.
	life context.Context
	end  context.CancelCauseFunc
}

// clients follows a home's file of tokens. It is safe for concurrent use.
type clients struct {
	home     *home.Home
	realKeys []string
	life     context.Context

	mu     sync.Mutex
	read   fs.FileInfo // of the file, when it was last read
	all    *Tokens
	byHash map[record.Hash]Token
	inUse  map[record.Hash]*client
}

// authenticate returns the client that holds a secret. It looks at the file each
// time, so that no request gets through after the command that stops it has returned.
func (c *clients) authenticate(secret string) (*client, error) {
	hash := record.Hash(sha256.Sum256([]byte(secret)))
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reread(); err != nil {
		return nil, unavailable("the gateway cannot read its tokens", err)
	}
	if err := c.refusal(hash); err != nil {
		return nil, err
	}
	if c.inUse[hash] == nil {
		holder := &client{Token: c.byHash[hash], keys: secrets.NewKeys(append(slices.Clip(c.realKeys), secret)...)}
		holder.life, holder.end = context.WithCancelCause(c.life)
		c.inUse[hash] = holder
	}
	return c.inUse[hash], nil
}

func (c *clients) refusal(hash record.Hash) error {
	token, known := c.byHash[hash]
	if !known {
		return refuse(http.StatusUnauthorized, "this gateway does not know the API key: "+
			"it must be a token from hoplog gateway token NAME")
	}
	if status := c.all.Status(token); status != statusActive {
		return refuse(http.StatusUnauthorized, "the token %s is %s: ask the gateway's operator", token.Name,
			status)
	}
	return nil
}

// reread reads the file if it has changed. The caller holds mu.
func (c *clients) reread() error {
	info, err := os.Stat(c.home.Path(Folder, tokensName))
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case err == nil && c.read != nil && os.SameFile(info, c.read) && info.ModTime().Equal(c.read.ModTime()) &&
		info.Size() == c.read.Size():
		return nil
	}
	all, err := ReadTokens(c.home)
	if err != nil {
		return err
	}
	c.read = info
	c.all = all
	c.byHash = make(map[record.Hash]Token, len(all.Tokens))
	for _, token := range all.Tokens {
		c.byHash[token.Hash] = token
	}
	c.cutOff()
	return nil
}

// cutOff ends what is under way for each token that no longer works. The caller holds mu.
func (c *clients) cutOff() {
	for hash, holder := range c.inUse {
		if err := c.refusal(hash); err != nil {
			holder.end(err)
			delete(c.inUse, hash)
		}
	}
}

// sweep notices a change to the file, or an expiry, when no new request does.
func (c *clients) sweep() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reread(); err != nil {
		return fmt.Errorf("the tokens cannot be read: %w", err)
	}
	c.cutOff()
	return nil
}

// SessionHeader is the field in which a client names its session.
const SessionHeader = "Hoplog-Session"

const (
	defaultSession = "default"
	maxSessionName = 128
)

// credentials are what a request says of its sender.
type credentials struct{ secret, session string }

// takeCredentials finds the token wherever a client puts an API key or a proxy's password.
// It takes them out of the request, and leaves a placeholder where the token stood for a key.
// A request in a tunnel starts from the credentials of the one that opened it.
func takeCredentials(r *http.Request, found credentials) (credentials, error) {
	asProxy := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	user, password, isBasic := asProxy.BasicAuth()
	switch {
	case isBasic && strings.HasPrefix(user, tokenPrefix):
		found.secret = user
	case isBasic:
		found = credentials{secret: password, session: user}
	}
	r.Header.Del("Proxy-Authorization")

	// A key in a request for a site may be that site's own.
	take := func(value string) string {
		at := strings.Index(value, tokenPrefix)
		if at < 0 {
			return value
		}
		if found.secret == "" {
			found.secret = strings.TrimSpace(value[at:])
		}
		return value[:at] + proxy.Placeholder
	}
	for _, name := range model.KeyHeaders() {
		for i, value := range r.Header[name] {
			r.Header[name][i] = take(value)
		}
	}
	if strings.Contains(r.URL.RawQuery, "key="+tokenPrefix) {
		key := r.URL.Query().Get("key")
		r.URL.RawQuery = strings.ReplaceAll(r.URL.RawQuery, "key="+key, "key="+take(key))
	}

	named := r.Header.Values(SessionHeader)
	r.Header.Del(SessionHeader)
	if len(named) > 0 && named[0] != "" {
		found.session = named[0]
	}
	odd := func(r rune) bool { return r < ' ' || r > '~' }
	switch {
	case found.secret == "":
		return found, refuse(http.StatusUnauthorized, "the API key must be a token from hoplog gateway token NAME")
	case len(named) > 1 || len(found.session) > maxSessionName || strings.ContainsFunc(found.session, odd) ||
		strings.Contains(found.session, tokenPrefix):
		return found, refuse(http.StatusBadRequest,
			"%s is one name of 1 to %d printable ASCII characters. It is recorded, so it cannot be a token",
			SessionHeader, maxSessionName)
	case found.session == "":
		found.session = defaultSession
	}
	return found, nil
}
