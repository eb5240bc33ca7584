package secrets

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/hoplog/log/text"
)

// These bound the search of one folder for files of secrets.
const maxFolderNames, maxSecretFiles, maxSecretFile = 20_000, 256, 1 << 20

var (
	// secretFile matches the path of a file in which people keep secrets.
	secretFile = lazyRegexp(`(?i)(^|/)(\.env[^/]*|[^/]*\.(env|tfvars)|\.dev\.vars|\.(netrc|npmrc|pypirc|pgpass)|` +
		`[^/]*(credentials|secrets?)(\.(json|ya?ml|toml|ini))?|\.git/config|\.(docker|kube)/config(\.json)?)$`)
	sampleFile = lazyRegexp(`(?i)[._-](example|sample|template|dist)(\.|$)`)
	// dependencies are folders of other people's files.
	dependencies = set("node_modules site-packages vendor __pycache__")
)

// GiveFiles is [Hider.Give] for the files in which secrets are kept, at a path or below it. An agent
// that can read one may quote a value without its name. No link below the path is followed.
func (h *Hider) GiveFiles(path string) {
	root, err := filepath.EvalSymlinks(path)
	if path == "" || err != nil || h.finder.givenOnly {
		return // what cannot be read shows the agent nothing either
	}
	info, err := os.Lstat(root)
	if err != nil {
		return
	}
	type place struct {
		path string
		kind fs.FileMode
	}
	// Breadth first, so that a large subfolder cannot use up the bounds before a .env near the top.
	queue := []place{{root, info.Mode().Type()}}
	for i, files := 0, 0; i < len(queue) && files < maxSecretFiles; i++ {
		at := queue[i]
		if at.kind.IsRegular() && h.giveFile(at.path) {
			files++
		}
		if !at.kind.IsDir() || len(queue) >= maxFolderNames {
			continue
		}
		entries, _ := os.ReadDir(at.path)
		for _, entry := range entries {
			if !dependencies[entry.Name()] && (filepath.Base(at.path) != ".git" || entry.Name() == "config") {
				queue = append(queue, place{filepath.Join(at.path, entry.Name()), entry.Type()})
			}
		}
	}
}

// giveFile reads a file if its name says that it holds secrets, and reports whether it held any text of that kind.
func (h *Hider) giveFile(path string) bool {
	name := filepath.Base(path)
	stem := strings.TrimSuffix(name, ".txt")
	isSettings := secretFile().MatchString(filepath.ToSlash(path))
	isValue := weigh(stem) >= likely && !strings.Contains(stem[1:], ".")
	if !isSettings && !isValue || sampleFile().MatchString(name) {
		return false
	}
	content, err := text.Read(path, maxSecretFile)
	if err != nil {
		return false
	}
	h.finder.search(content)
	// A file such as token.txt, or a container's secret, holds one value and nothing else.
	value := bytes.TrimSpace(content)
	if isValue && !bytes.ContainsAny(bytes.TrimRight(value, "="), " \t\r\n=") && likely.admits(string(value)) {
		h.finder.learn(string(value))
	}
	return true
}
