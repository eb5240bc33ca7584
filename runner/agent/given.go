package agent

import "slices"

// giveFiles tells the hider of the secrets in the command's folder and in what the user mounted.
// The installation of its program, which resolved also mounts, is not searched.
func (job *Job) giveFiles(resolved Command) {
	paths := []string{resolved.WorkDir, resolved.Dir}
	for _, mount := range job.Command.Mounts {
		paths = append(paths, mount.Source)
	}
	for _, path := range slices.Compact(paths) {
		job.Hider.GiveFiles(path)
	}
}
