//go:build !linux

package sandbox

import (
	"context"
	"os"
	"os/exec"
)

func openPodman(context.Context, Config) (launcher, error) { return nil, firstFault(prerequisites()) }

func prerequisites() []Check {
	return []Check{{"system", Missing, "sandboxes need Linux",
		"record on a Linux machine; every other command works here, and so does --no-isolation"}}
}

func guestProcess(bool) (*exec.Cmd, error) {
	path, err := os.Executable()
	return &exec.Cmd{Path: path}, err
}
