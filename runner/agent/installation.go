package agent

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"example.com/hoplog/sandbox"
)

// An installation is a virtual environment, a Python or Node of a version
// manager, or a tree of npm packages.
type installation struct {
	// parts hold its code. Its settings, such as pip.conf and etc/npmrc, can
	// hold tokens, and a project can share its folder, so the rest is left out.
	parts []string
	// interpreter is what a virtual environment's programs run on.
	interpreter string
}

// installationOf returns the installation that a program belongs to. It is empty for a program on its own.
func installationOf(program string) installation {
	if outside, _, found := strings.Cut(program, "/node_modules/"); found {
		return installation{parts: []string{outside + "/node_modules"}}
	}
	bin := filepath.Dir(program)
	prefix := filepath.Dir(bin)
	userHome, _ := os.UserHomeDir()
	switch {
	case filepath.Base(bin) != "bin" || sandbox.InHostSystem(program):
		return installation{}
	case holds(prefix, userHome) || prefix == filepath.Join(userHome, ".local"):
		// Here bin and lib are shared with whatever else the user keeps.
		if name := filepath.Base(program); pythonName.MatchString(name) && linkTarget(program) == "" {
			return installation{parts: inPrefix(prefix, "lib/"+name, "lib/lib"+name+"*")}
		}
	case len(inPrefix(prefix, "pyvenv.cfg")) > 0:
		return installation{inPrefix(prefix, "bin", "lib", "lib64", "pyvenv.cfg"), venvInterpreter(prefix)}
	case len(inPrefix(prefix, "lib/python3*/os.py", "lib/node_modules", "include/node", "conda-meta")) > 0:
		return installation{parts: inPrefix(prefix, "bin", "lib", "lib64", "ssl/cacert.pem", "ssl/openssl.cnf")}
	}
	return installation{}
}

// inPrefix returns the paths in prefix that match the patterns, and that no link leads out of it.
func inPrefix(prefix string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(prefix), pattern)
		for _, name := range names {
			path := filepath.Join(prefix, name)
			if resolved := RealPath(path); within(RealPath(prefix), filepath.Dir(resolved)) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

var venvHome = regexp.MustCompile(`(?m)^home *= *(.*\S)`)

// venvInterpreter returns a virtual environment's link to its Python or, if it has a copy, the original.
func venvInterpreter(venv string) string {
	python := filepath.Join(venv, "bin", "python")
	if linkTarget(python) != "" {
		return python
	}
	home := venvHome.FindStringSubmatch(fileStart(filepath.Join(venv, "pyvenv.cfg")))
	if home == nil {
		return ""
	}
	return filepath.Join(home[1], "python3")
}

// activationCovers hides the scripts that activate an environment, to which people add their keys.
func activationCovers(bin string) (covers []sandbox.Mount) {
	for _, script := range inPrefix(bin, "activate", "activate.*", "Activate.ps1", "p*activate") {
		covers = append(covers, sandbox.Mount{Target: script})
	}
	return covers
}

var pythonName = regexp.MustCompile(`^python3\.\d+$`)

// userPackages returns where "pip install --user" has put packages for a Python, if it has.
func userPackages(python string) (base, packages string) {
	userHome, _ := os.UserHomeDir()
	base = cmp.Or(os.Getenv("PYTHONUSERBASE"), filepath.Join(userHome, ".local"))
	name := filepath.Base(python)
	if !pythonName.MatchString(name) {
		return "", ""
	}
	packages = filepath.Join(base, "lib", name, "site-packages")
	if info, err := os.Stat(packages); err != nil || info.Mode()&0o005 != 0o005 {
		return "", ""
	}
	return base, packages
}
