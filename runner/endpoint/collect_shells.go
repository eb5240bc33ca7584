package endpoint

import (
	"cmp"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/process"

	endpointrules "example.com/hoplog/verifier/rules/endpoint"
)

// looksAtNew is how many looks a new process gets. One that is seen between its
// fork and its exec is not yet the program that it will be.
const looksAtNew = 5

// AllProcesses lists every process of this computer.
func AllProcesses() ([]int32, error) { return process.Pids() }

// shells reports one user's new script shells.
type shells struct {
	list  func() ([]int32, error)
	user  string
	names []string
	looks map[int32]int // that each known process has left; nil before the first
}

func newShells(list func() ([]int32, error), user string) *shells {
	// What the default rules take for a script shell is what is worth collecting.
	set := DefaultRules()
	rule := set.Rules[slices.IndexFunc(set.Rules, func(r endpointrules.Rule) bool { return r.Name == "office-shell" })]
	return &shells{list: list, user: user, names: rule.When[0]["process"]}
}

func (s *shells) look() (events []endpointrules.Event, err error) {
	pids, err := s.list()
	if err != nil {
		return nil, err
	}
	looks := make(map[int32]int, len(pids))
	for _, pid := range pids {
		left, known := s.looks[pid]
		if !known && s.looks != nil {
			left = looksAtNew
		}
		if left > 0 {
			left--
			if e, ok := s.launch(pid); ok {
				events = append(events, e)
				left = 0
			}
		}
		looks[pid] = left
	}
	s.looks = looks
	return events, nil
}

// launch describes a process if it is a shell of this user's. A process may end
// at any moment, so what cannot be read is left out.
func (s *shells) launch(pid int32) (e endpointrules.Event, ok bool) {
	p := &process.Process{Pid: pid}
	if owner, _ := p.Username(); owner != s.user {
		return e, false
	}
	// A script's process is named after the script, and its executable after the shell.
	name, _ := p.Name()
	path, _ := p.Exe()
	programs := []string{strings.TrimSuffix(path, " (deleted)"), name}
	at := slices.IndexFunc(programs, func(program string) bool { return slices.Contains(s.names, endpointrules.Program(program)) })
	if at < 0 {
		return e, false
	}
	e = endpointrules.Event{Type: endpointrules.ProcessStart, Process: programs[at]}
	e.Command, _ = p.Cmdline()
	if parent, err := p.Parent(); err == nil {
		if command, _ := parent.Cmdline(); command == e.Command {
			return e, false // a fork, and so far no launch
		}
		name, _ := parent.Name()
		path, _ := parent.Exe()
		e.Parent = cmp.Or(name, path)
	}
	return e, e.Command != ""
}
