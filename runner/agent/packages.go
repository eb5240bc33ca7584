package agent

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/sandbox/workdir"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// Where packages are installed, under a folder that a sandbox shows.
var (
	pythonFolders = []string{
		".", "site-packages", "python3*/*-packages", "lib/python3*/*-packages", "local/lib/python3*/*-packages",
		".venv/lib/python3*/site-packages", "venv/lib/python3*/site-packages",
	}
	nodeFolders = []string{"node_modules", "lib/node_modules", "local/lib/node_modules"}
)

var distInfo = regexp.MustCompile(`^([\w.]+)-([\w.!+]+)\.(dist|egg)-info$`)

// Packages lists what is installed for a command that [Job.Prepare] returned. If it brings no
// packages of its own, those of the host's system folders count. An image is named by its digest,
// and is not searched.
func (c Command) Packages() []harnessrules.Package {
	var all []harnessrules.Package
	if c.Workload != "" {
		return nil
	}
	folders := []string{c.WorkDir}
	for _, m := range c.Mounts {
		folders = append(folders, m.Source)
	}
	folders = append(folders, installationOf(RealPath(c.program)).parts...)
	for _, folder := range folders {
		all = append(all, packagesIn(folder)...)
	}
	if len(all) == 0 && c.Image == "" {
		all = packagesIn("/usr")
	}
	slices.SortFunc(all, func(a, b harnessrules.Package) int {
		return cmp.Or(cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	return slices.Compact(all)
}

// packagesIn reads the names of folders and package.json files. It runs nothing.
func packagesIn(top string) (found []harnessrules.Package) {
	if top == "" {
		return nil
	}
	glob := func(folder, pattern string) []string {
		names, _ := fs.Glob(os.DirFS(top), path.Join(folder, pattern)) // the patterns are well formed
		return names
	}
	for _, folder := range pythonFolders {
		for _, name := range glob(folder, "*-info") {
			if parts := distInfo.FindStringSubmatch(path.Base(name)); parts != nil {
				name := strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(parts[1]))
				found = append(found, harnessrules.Package{Manager: "pip", Name: name, Version: parts[2]})
			}
		}
	}
	folders := nodeFolders
	if filepath.Base(top) == "node_modules" {
		folders = []string{"."}
	}
	for _, folder := range folders {
		for _, name := range append(glob(folder, "*/package.json"), glob(folder, "@*/*/package.json")...) {
			var manifest struct {
				Name    string `json:"name"`
				Version string `json:"version"`
			}
			data, err := workdir.ReadFile(RealPath(filepath.Join(top, path.Dir(name))), "package.json", 1<<20)
			if err == nil && json.Unmarshal(data, &manifest) == nil && manifest.Name != "" {
				found = append(found, harnessrules.Package{Manager: "npm", Name: manifest.Name, Version: manifest.Version})
			}
		}
	}
	return found
}
