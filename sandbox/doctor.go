package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/hoplog/sandbox/guest"
	"example.com/hoplog/verifier/rules/isolation"
)

// The statuses of a Check.
const (
	OK      = "OK"
	Weak    = "WEAK"    // sandboxes start, with a weaker guarantee
	Missing = "MISSING" // no sandbox can start
)

// A Check is one thing that sandboxes need.
type Check struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func firstFault(checks []Check) error {
	for _, c := range checks {
		if c.Status == Missing {
			return fmt.Errorf("%s. To fix it: %s", c.Detail, c.Fix)
		}
	}
	return nil
}

// Doctor checks every prerequisite. If none is missing it starts a sandbox,
// and says what was measured there.
func Doctor(ctx context.Context, config Config) []Check {
	checks := prerequisites()
	if firstFault(checks) != nil {
		return checks
	}
	began := time.Now()
	s, err := trial(ctx, config)
	if err != nil {
		detail, _, _ := strings.Cut(err.Error(), "\nRun hoplog doctor")
		return append(checks, Check{"sandbox", Missing, detail, remedy(detail)})
	}
	checks = append(checks, Check{Name: "sandbox", Status: OK,
		Detail: fmt.Sprintf("one started, ran and was removed in %.1f s", time.Since(began).Seconds())})
	add := func(name string, f isolation.Finding, held, fix string) {
		if f.Status == isolation.Held {
			checks = append(checks, Check{name, OK, held, ""})
		} else {
			checks = append(checks, Check{name, Weak, "it " + strings.Join(f.Reasons, "; it "), fix})
		}
	}
	judgement := isolation.Judge(s.Findings())
	add("isolation", judgement.Isolation, "no network, read-only root, no capabilities, a user id of its own",
		"mount /proc without hidepid, and leave seccomp on in containers.conf")
	add("limits", judgement.Limits, "memory, processes, CPU and /tmp are bounded",
		"use cgroups version 2 and a login session of systemd, with Delegate=cpu memory pids in user@.service")
	if why := s.Unwatched(); why != "" {
		return append(checks, Check{"programs", Weak, why,
			"use Linux 5.19 or later with Landlock on, and leave kernel.yama.ptrace_scope below 3"})
	}
	return append(checks, Check{"programs", OK, "each program that an agent starts can be recorded and decided", ""})
}

// trial runs an idle sandbox to its end.
func trial(ctx context.Context, config Config) (*Sandbox, error) {
	engine, err := Open(ctx, config)
	if err != nil {
		return nil, err
	}
	defer engine.Close()
	allow := func(context.Context, Program) error { return nil }
	s, err := engine.Start(ctx, Spec{Name: "doctor", Workload: guest.Idle, Exec: allow})
	if err != nil {
		return nil, err
	}
	if err := s.Run(); err != nil {
		return nil, err
	}
	return s, errors.Join(s.Wait(ctx), engine.Close())
}

// remedy knows the failures of Podman that no prerequisite shows.
func remedy(failure string) string {
	for _, known := range []struct{ sign, fix string }{
		{"cgroups in hybrid mode", "install runc, since crun refuses this host's cgroups"},
		{"unasked mounts", "take those mounts out of containers.conf, or stop the Podman service that adds them"},
		{"too old", "install Podman 4.3 or later"},
		{"insufficient UIDs", "podman system migrate, so that Podman takes up your subordinate ids"},
		{"uid_map", "podman system migrate; inside a container, hoplog needs the right to make user namespaces"},
		{"fuse-overlayfs", "install fuse-overlayfs"},
		{"XDG_RUNTIME_DIR", "log in afresh, or set XDG_RUNTIME_DIR to a private folder of yours"},
	} {
		if strings.Contains(failure, known.sign) {
			return known.fix
		}
	}
	return "run podman info, and mend what it reports"
}
