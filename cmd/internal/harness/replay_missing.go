package harness

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/hoplog/sandbox"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

func (r *Recording) missingPackages(here []harnessrules.Package) []harnessrules.Package {
	installed := map[harnessrules.Package]bool{}
	for _, p := range here {
		installed[p] = true
	}
	isHere := func(p harnessrules.Package) bool { return installed[p] }
	return slices.DeleteFunc(slices.Clone(r.environment.Packages), isHere)
}

// A package whose name or version does not match these could be an option, a path or a shell's command.
var (
	packageName    = regexp.MustCompile(`^(@[a-z0-9][\w.-]{0,99}/)?[a-z0-9][\w.-]{0,99}$`)
	packageVersion = regexp.MustCompile(`^[0-9][\w.+-]{0,49}$`)
)

// installAdvice names the missing packages.
// Its commands install all of the run's, and run none of their code.
func (r *Recording) installAdvice(missing []harnessrules.Package) string {
	const mostNamed, mostInstalled = 10, 500
	pip, npm := requirements(missing, mostNamed)
	if pip == nil && npm == nil {
		return ""
	}
	advice := fmt.Sprintf("This machine lacks %d of the run's packages, or has other versions, first: %s.\n"+
		"The bundle chose the names, so read them before you install:",
		len(missing), strings.Join(append(pip, npm...), " "))
	pip, npm = requirements(r.environment.Packages, mostInstalled)
	if pip != nil {
		advice += "\n  python3 -m venv tools && tools/bin/pip install --no-deps --only-binary :all: " +
			strings.Join(pip, " ")
	}
	if npm != nil {
		advice += "\n  npm install --prefix tools --ignore-scripts " + strings.Join(npm, " ")
	}
	return advice + "\nThen replay with --mount tools"
}

func requirements(packages []harnessrules.Package, most int) (pip, npm []string) {
	for _, p := range packages[:min(len(packages), most)] {
		switch {
		case !packageName.MatchString(p.Name) || !packageVersion.MatchString(p.Version):
		case p.Manager == "pip" && p.Name[0] != '@':
			pip = append(pip, p.Name+"=="+p.Version)
		case p.Manager == "npm":
			npm = append(npm, p.Name+"@"+p.Version)
		}
	}
	return pip, npm
}

// noteUnfrozen names what the command had then and lacks now, as possible causes of a difference.
func (r *Recording) noteUnfrozen(o ReplayOptions, result *ReplayResult) {
	for _, left := range r.inputs.LeftOut[:min(len(r.inputs.LeftOut), maxListed)] {
		result.note("%q is not in the bundle: %s. What you have of it, add with --mount PATH:TARGET",
			path.Join(r.environment.Dir, left.Path), left.Why)
	}
	for _, m := range r.environment.Mounts {
		replaces := func(own sandbox.Mount) bool { return mountPoint(own) == m.Target }
		if !slices.ContainsFunc(o.Mounts, replaces) && !m.Packages {
			result.note("the run had %q mounted, which is not in the bundle; if you have it, add --mount PATH:TARGET",
				m.Target)
		}
	}
	for _, name := range r.command.Env {
		sets := func(setting string) bool { return strings.HasPrefix(setting, name+"=") }
		if !slices.ContainsFunc(slices.Concat(r.environment.Settings, o.Env), sets) {
			result.note("the value of %q is not in the bundle; if you have it, add --env NAME=VALUE", name)
		}
	}
	if r.environment.Memory > maxReplayMemory && o.Memory == 0 {
		result.note("the run had %d MiB of memory; to allow as much, add --memory", r.environment.Memory>>20)
	}
}
