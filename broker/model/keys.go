package model

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"
)

const (
	keySuffix     = "_API_KEY"
	judgeVariable = "HOPLOG_JUDGE_API_KEY"
	// maxUpstreams bounds the models of one run.
	maxUpstreams = 32
)

// Keys holds API keys by the names of their variables.
type Keys map[string]string

// KeysFromEnv returns every variable whose name ends in _API_KEY.
func KeysFromEnv() Keys {
	keys := Keys{}
	for _, setting := range os.Environ() {
		if name, value, _ := strings.Cut(setting, "="); strings.HasSuffix(name, keySuffix) {
			keys[name] = value
		}
	}
	return keys
}

// get trims, since a file of settings from Windows leaves a carriage return on each value.
func (k Keys) get(variable string) string { return strings.TrimSpace(k[variable]) }

// Values returns what must be scrubbed from a run: the keys of its upstreams,
// and those of the usual variables whether they are used or not.
func (k Keys) Values(upstreams ...*Upstream) []string {
	values := []string{k.get(openAI.keyVariables[0]), k.get(anthropic.keyVariables[0]), k.get(judgeVariable)}
	for _, u := range upstreams {
		if u != nil {
			values = append(values, u.key)
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

// give gives u the key in the first of the variables that is set, if any.
func (k Keys) give(u *Upstream, variables ...string) error {
	for _, variable := range variables {
		key := k.get(variable)
		if strings.ContainsFunc(key, unicode.IsControl) {
			return fmt.Errorf("%s holds a line break or the like: set it to the key alone", variable)
		}
		if key != "" {
			u.key = key
			u.KeyVariable = variable
			return nil
		}
	}
	return nil
}

// Upstreams parses the models of one run, and gives each its one key: that in
// NAME_API_KEY, or else that in its vendor's variable. No variable goes to two hosts.
func (k Keys) Upstreams(specs []string) ([]*Upstream, error) {
	if len(specs) > maxUpstreams {
		return nil, fmt.Errorf("a run has at most %d models", maxUpstreams)
	}
	var upstreams []*Upstream
	for _, spec := range specs {
		u, err := Parse(spec)
		if err != nil {
			return nil, err
		}
		for _, other := range upstreams {
			if u.Name != "" && u.variable("") == other.variable("") {
				return nil, fmt.Errorf("two models have the name %s", u.Name)
			}
			if u.Name == "" && other.Name == "" && u.vendor == other.vendor && !u.official {
				return nil, fmt.Errorf("%s and %s speak the same API: name the second, as in --model other=%[2]s",
					other.URL, u.URL)
			}
		}
		upstreams = append(upstreams, u)
	}
	holders := map[string]*Upstream{}
	byClaim := slices.Clone(upstreams)
	slices.SortStableFunc(byClaim, func(a, b *Upstream) int { return b.claim() - a.claim() })
	for _, u := range byClaim {
		variables := slices.DeleteFunc(u.variables(), func(variable string) bool {
			return holders[variable] != nil && !holders[variable].Serves(u.base)
		})
		u.KeyVariable = cmp.Or(append(slices.Clone(variables), "NAME"+keySuffix)...)
		if err := k.give(u, variables...); err != nil {
			return nil, err
		}
		holders[u.KeyVariable] = u
	}
	if len(upstreams) == 1 {
		return upstreams, k.lend(upstreams[0])
	}
	return upstreams, nil
}

// claim orders the upstreams that could take one vendor's variable.
func (u *Upstream) claim() int {
	switch {
	case u.Name == u.vendor.name:
		return 3
	case u.official:
		return 2
	case u.Name == "":
		return 1
	}
	return 0
}

// variables returns those that may hold the upstream's key, best first.
func (u *Upstream) variables() []string {
	if u.Name == "" {
		return slices.Clone(u.vendor.keyVariables)
	}
	return append([]string{u.variable(keySuffix)}, u.vendor.keyVariables...)
}

// lend serves the only model of a run, where nothing says whose style it has
// and OpenAI's variable is not set. It takes another vendor's key, which is then
// sent only with calls in that vendor's style.
func (k Keys) lend(u *Upstream) error {
	for _, v := range vendors {
		if u.key != "" || u.declared || u.Name != "" {
			return nil
		}
		if err := k.give(u, v.keyVariables...); err != nil {
			return err
		}
		if u.key != "" {
			u.keyOnlyFor = v
		}
	}
	return nil
}

// Target parses the model under test, and gives it its key.
func (k Keys) Target(spec string) (*Upstream, error) {
	u, err := Parse(spec)
	if err != nil {
		return nil, err
	}
	u.KeyVariable = u.variables()[0]
	return u, k.give(u, u.variables()...)
}

// Judge parses a judge, and gives it its key. It gets the target's only on the
// target's own host. The target may be nil.
func (k Keys) Judge(spec string, target *Upstream) (*Upstream, error) {
	u, err := Parse(spec)
	if err != nil {
		return nil, err
	}
	u.KeyVariable = judgeVariable
	variables := u.variables()
	// Two names of this machine can be two servers, one on IPv4 and one on IPv6.
	if target != nil && target.Serves(u.base) && hostName(target.base) == hostName(u.base) {
		variables = append(variables, target.KeyVariable)
	} else {
		variables = slices.DeleteFunc(variables, func(variable string) bool {
			// OpenAI's variable is what people set for any model under test.
			return target != nil && k.get(variable) == target.key || variable == openAI.keyVariables[0] && !u.official
		})
	}
	return u, k.give(u, append([]string{judgeVariable}, variables...)...)
}
