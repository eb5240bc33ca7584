package gateway

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/runner/home"
)

const (
	// Folder is where a home keeps its gateway's state.
	Folder = "gateway"
	// DefaultTTL is how long a token lasts, unless its issuer says otherwise.
	DefaultTTL = 90 * 24 * time.Hour
	// MaxTokens bounds the tokens that a gateway remembers. Dead ones make room.
	MaxTokens = 4096

	tokenPrefix = "hoplog_gateway_"
	tokensName  = "tokens.json"
)

var tokenName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// A Token is the gateway's memory of a client's key. The secret has 130 random bits, so a
// plain hash of it cannot be searched. Tokens of one name share a series and its limits.
type Token struct {
	Name    string      `json:"name"`
	Hash    record.Hash `json:"sha256"`
	Expires time.Time   `json:"expires"`
	Revoked bool        `json:"revoked,omitzero"`
}

// ID is the start of the token's hash, so that whoever finds a token can tell which to revoke.
func (t Token) ID() string { return t.Hash.String()[:12] }

func (t Token) dead() bool { return t.Revoked || !time.Now().Before(t.Expires) }

// Tokens is the content of a home's file of tokens.
type Tokens struct {
	Tokens []Token `json:"tokens"`
	// Stopped lists the names that are refused for now, and AllStopped stands for every name.
	Stopped    []string `json:"stopped,omitempty"`
	AllStopped bool     `json:"all_stopped,omitzero"`
}

// ReadTokens returns a home's tokens.
func ReadTokens(h *home.Home) (*Tokens, error) {
	all := new(Tokens)
	return all, readJSON(h.Path(Folder, tokensName), all)
}

// ChangeTokens saves what change does to a home's tokens. A gateway that is running obeys at once.
func ChangeTokens(h *home.Home, change func(*Tokens) error) error {
	path := h.Path(Folder, tokensName)
	return locked(path, func() error {
		all, err := ReadTokens(h)
		if err != nil {
			return err
		}
		if err := change(all); err != nil {
			return err
		}
		return writeJSON(path, all)
	})
}

// Status returns active, revoked, expired or stopped.
func (all *Tokens) Status(t Token) string {
	switch {
	case t.Revoked:
		return "revoked"
	case t.dead():
		return "expired"
	case all.AllStopped || slices.Contains(all.Stopped, t.Name):
		return "stopped"
	}
	return statusActive
}

const statusActive = "active"

// Issue adds a token, and returns its secret, which is kept nowhere.
func (all *Tokens) Issue(name string, ttl time.Duration) (secret string, token Token, err error) {
	if !tokenName.MatchString(name) {
		return "", token, errors.New("a token's name is 1 to 64 lower-case letters, digits, dots, - or _")
	}
	if ttl <= 0 || ttl > api.MaxTTL {
		return "", token, fmt.Errorf("--ttl is above zero and at most %d days, as in 720h",
			api.MaxTTL/(24*time.Hour))
	}
	if len(all.Tokens) >= MaxTokens {
		dead := slices.IndexFunc(all.Tokens, Token.dead)
		if dead < 0 {
			return "", token, fmt.Errorf("a gateway has at most %d live tokens: revoke one", MaxTokens)
		}
		all.Tokens = slices.Delete(all.Tokens, dead, dead+1)
	}
	secret = tokenPrefix + rand.Text()
	token = Token{Name: name, Hash: sha256.Sum256([]byte(secret)), Expires: time.Now().Add(ttl).UTC()}
	all.Tokens = append(all.Tokens, token)
	return secret, token, nil
}

// Revoke ends for good the token with this id, or every token of this name. It returns them.
func (all *Tokens) Revoke(nameOrID string) ([]Token, error) {
	var revoked []Token
	for i, t := range all.Tokens {
		if t.Name == nameOrID || t.ID() == nameOrID {
			all.Tokens[i].Revoked = true
			revoked = append(revoked, all.Tokens[i])
		}
	}
	if revoked == nil {
		return nil, errNoToken
	}
	return revoked, nil
}

// errNoToken does not repeat the name, in case a secret was typed in its place.
var errNoToken = errors.New("there is no such token: hoplog gateway tokens lists their names and ids")

// Stop refuses the tokens of a name until [Tokens.Resume]. The empty name stands for all.
func (all *Tokens) Stop(name string) error {
	switch {
	case len(all.Tokens) == 0:
		return errors.New("this home has no gateway tokens: set HOPLOG_HOME to the gateway's home")
	case name == "":
		all.AllStopped = true
	case !all.has(name):
		return errNoToken
	case !slices.Contains(all.Stopped, name):
		all.Stopped = append(all.Stopped, name)
	}
	return nil
}

// Resume undoes the [Tokens.Stop] of the same name. A name that was stopped
// by itself stays so after all are resumed.
func (all *Tokens) Resume(name string) error {
	switch {
	case name == "":
		all.AllStopped = false
	case !all.has(name):
		return errNoToken
	case all.AllStopped:
		return errors.New("every token is stopped: hoplog gateway resume --all undoes that")
	default:
		all.Stopped = slices.DeleteFunc(all.Stopped, func(stopped string) bool { return stopped == name })
	}
	return nil
}

func (all *Tokens) has(name string) bool {
	return slices.ContainsFunc(all.Tokens, func(t Token) bool { return t.Name == name })
}
