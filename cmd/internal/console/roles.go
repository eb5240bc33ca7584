package console

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/api"
)

// roles holds the tokens with which the console calls the control plane. None
// ever reaches a page.
//
// The console plays every role of the runs that it created. Of any other it is
// only the host: it could issue itself a reviewer's token, and does not.
type roles struct {
	host *api.Client
	dir  string // has an empty file for each of the console's own runs, which outlasts a restart

	mu     sync.Mutex
	tokens map[seat]*api.Token
}

type seat struct {
	run  record.RunID
	role api.Role
}

func newRoles(control *api.Server, dir string) *roles {
	return &roles{host: control.Client(control.HostToken()), dir: dir, tokens: map[seat]*api.Token{}}
}

// Create opens a run that is the console's own, and returns a client for each role.
func (r *roles) Create(ctx context.Context, settings api.Settings) (record.RunID, map[api.Role]*api.Client, error) {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return record.RunID{}, nil, err
	}
	created, err := r.host.Create(ctx, settings, 0)
	if err != nil {
		return record.RunID{}, nil, err
	}
	run, clients := created.Status.Run, map[api.Role]*api.Client{}
	r.mu.Lock()
	defer r.mu.Unlock()
	for role, token := range created.Tokens {
		r.tokens[seat{run, role}], clients[role] = token, r.host.As(token.Secret)
	}
	return run, clients, os.WriteFile(filepath.Join(r.dir, run.String()), nil, 0o600)
}

func (r *roles) own(run record.RunID) bool {
	_, err := os.Stat(filepath.Join(r.dir, run.String()))
	return err == nil
}

// choose returns the role that was asked for, or else the usual one if the console has it.
func (r *roles) choose(run record.RunID, asked, usual api.Role) api.Role {
	switch {
	case asked != "":
		return asked
	case r.own(run):
		return usual
	}
	return api.Host
}

func (r *roles) client(ctx context.Context, run record.RunID, role api.Role) (*api.Client, error) {
	if role == api.Host {
		return r.host, nil
	} else if !slices.Contains(api.Roles, role) || !r.own(run) {
		return nil, refuse(http.StatusForbidden, "The console does not hold that role",
			"It plays the roles only of runs that were created here. This run's parties have their own tokens.")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	token := r.tokens[seat{run, role}]
	if token == nil || time.Until(token.Expires) < time.Minute {
		issued, err := r.host.IssueToken(ctx, run, role, 0)
		if err != nil {
			return nil, err
		}
		token, r.tokens[seat{run, role}] = &issued, &issued
	}
	return r.host.As(token.Secret), nil
}
