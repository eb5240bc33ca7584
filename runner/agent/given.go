package agent

import (
	"slices"

	"example.com/hoplog/broker/secrets"
)

// giveFiles tells the hider of the secrets in the files that the command is shown.
func (c Command) giveFiles(hider *secrets.Hider) {
	paths := []string{c.WorkDir, c.Dir}
	for _, mount := range c.Mounts {
		paths = append(paths, mount.Source)
	}
	for _, path := range slices.Compact(paths) {
		hider.GiveFiles(path)
	}
}
