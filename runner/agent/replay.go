package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/sandbox/workdir"
)

// ErrNoProgram is in the error of [Rerun.Find] when this machine lacks the command's program.
var ErrNoProgram = errors.New("is not installed here")

// A Rerun is a command from somebody else's record, to be run against that
// record. Of the command, only Mounts and Limits are trusted. Call Find, then Run.
type Rerun struct {
	Command
	// Restored is the host's folder with the inputs, and Target is where the
	// command sees it and starts. Both are empty if it had no folder.
	Restored, Target string
	Writable         bool
	// Proxy must have a Playback.
	Proxy proxy.Config
	// Exec, if set, decides each program.
	Exec func(context.Context, sandbox.Program) error
}

// Find settles which program runs, and adds the mounts that it needs. Whatever path
// the record gives, a program comes only from the inputs, the system folders, the
// mounts, or an installation that this user has put on the PATH.
func (r *Rerun) Find(ctx context.Context) error {
	if r.Image != "" {
		return nil
	}
	if len(r.Args) == 0 {
		return errors.New("the run froze no command")
	}
	f := &programFinder{ctx: ctx}
	folders := f.addMounts(r.Mounts)
	args, isInput := r.withInterpreter()
	var err error
	if !isInput && !r.shows(args[0]) {
		r.program, err = f.addByName(filepath.Base(args[0]), folders)
	}
	if python, _ := exec.LookPath("python"); within(os.Getenv("VIRTUAL_ENV"), python) {
		f.add(python) // the command may well do without it
	}
	r.Args = args
	r.Mounts = slices.Concat(r.Mounts, f.mounts)
	r.Env = slices.Concat(r.Env, f.env, []string{r.searchPath(append(f.path, folders...))})
	return err
}

// addMounts notes what the user has mounted, and returns the folders of programs in it.
func (f *programFinder) addMounts(mounts []sandbox.Mount) (folders []string) {
	for _, m := range mounts {
		source, _ := filepath.Abs(m.Source)
		if m.Target != "" {
			continue
		}
		f.visible = append(f.visible, source)
		folders = append(folders, inPrefix(source, "bin", "node_modules/.bin", ".bin")...)
		folders = append(folders, source)
		if python := filepath.Join(source, "bin", "python"); linkTarget(python) != "" {
			f.add(python) // a virtual environment's Python is elsewhere
		}
	}
	return folders
}

// withInterpreter returns the command line, with the interpreter in front if it
// starts a script among the inputs. isInput says that it starts any other input.
func (r *Rerun) withInterpreter() (args []string, isInput bool) {
	name := strings.TrimPrefix(r.Args[0], r.Target+"/")
	if r.Restored == "" || filepath.Base(r.Args[0]) == r.Args[0] || !filepath.IsLocal(name) {
		return r.Args, false
	}
	script, err := workdir.Open(r.Restored, filepath.Clean(name))
	if err != nil {
		return r.Args, false
	}
	defer script.Close()
	start := make([]byte, 256)
	n, _ := script.Read(start)
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	rest, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(rest)
	if len(words) > 1 && filepath.Base(words[0]) == "env" && words[1][0] != '-' {
		words = words[1:]
	}
	if !isScript || len(words) == 0 {
		return r.Args, true
	}
	return append(words, r.Args...), false
}

// shows reports whether the sandbox has a program at this path without any further mount.
func (r *Rerun) shows(program string) bool {
	if filepath.Base(program) == program {
		return false
	}
	if !filepath.IsAbs(program) {
		program = filepath.Join(r.Target, program)
	}
	program = filepath.Clean(program)
	if slices.ContainsFunc(r.Mounts, func(m sandbox.Mount) bool { return within(m.Target, program) }) {
		return true
	}
	if !sandbox.InHostSystem(program) {
		return false
	}
	_, err := os.Stat(program)
	return err == nil && sandbox.InHostSystem(RealPath(program))
}

// addByName adds the program of this name from the folders, or else from the PATH.
func (f *programFinder) addByName(name string, folders []string) (string, error) {
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if filepath.Base(folder) == name {
			path = folder // the program alone was mounted
		}
		if _, err := exec.LookPath(path); err == nil {
			return f.addFound(path)
		}
	}
	found, err := exec.LookPath(name)
	if err != nil || !filepath.IsAbs(found) {
		return "", fmt.Errorf("the program %.80q %w", name, ErrNoProgram)
	}
	trial := &programFinder{ctx: f.ctx}
	program, err := trial.addFound(found)
	if err != nil {
		return "", fmt.Errorf("%s cannot start: %w", found, err)
	}
	// A script of the user's own may hold anything, and the record chose the name.
	installed := func(path string) bool { return len(installationOf(path).parts) > 0 }
	if !sandbox.InHostSystem(RealPath(program)) && !installed(program) && !installed(RealPath(program)) {
		return "", fmt.Errorf("the run starts %s, which is no part of the system or of an installation: "+
			"if the bundle's code may read it, add --mount %[1]s", found)
	}
	return f.addFound(found)
}

// searchPath returns the PATH setting: the folders, any that the record sets, and the user's.
func (r *Rerun) searchPath(folders []string) string {
	for _, setting := range r.Env {
		if recorded, ok := strings.CutPrefix(setting, "PATH="); ok {
			folders = append(folders, recorded)
		}
	}
	return "PATH=" + strings.Join(append(folders, os.Getenv("PATH")), ":")
}

// Run runs the command until it ends, or until its timeout, which is [ErrTimeout].
func (r Rerun) Run(ctx context.Context, engine *sandbox.Engine) (*Result, error) {
	if !engine.Isolated() || r.Proxy.Playback == nil {
		return nil, errors.New("a recorded command runs only in a sandbox, and only against its record")
	}
	p, err := proxy.New(r.Proxy)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	spec, err := r.spec(p, engine)
	if err != nil {
		return nil, err
	}
	before, err := takeSnapshot(ctx, r.Restored, secrets.Keys{}, false)
	if err != nil {
		return nil, err
	}
	door := p.Door(r.party())
	defer door.Close()
	spec.Door = door
	result, err := r.runSandbox(ctx, engine, spec, door)
	if err != nil {
		return nil, err
	}
	after, err := takeSnapshot(ctx, r.Restored, secrets.Keys{}, false)
	if err != nil {
		return nil, err
	}
	result.Changes = compare(before, after)
	return result, nil
}

func (r Rerun) spec(p *proxy.Proxy, engine *sandbox.Engine) (sandbox.Spec, error) {
	spec, err := (&Broker{proxy: p, engine: engine}).spec(r.Command)
	spec.Exec = r.Exec
	spec.Dir = r.Target
	if r.Writable {
		spec.WorkDir = r.Restored
		spec.WorkTarget = r.Target
	} else if r.Restored != "" {
		spec.Mounts = append(slices.Clip(spec.Mounts), sandbox.Mount{Source: r.Restored, Target: r.Target})
	}
	return spec, err
}

func (r Rerun) runSandbox(ctx context.Context, engine *sandbox.Engine, spec sandbox.Spec, door *proxy.Door) (
	*Result, error) {
	box, err := engine.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	if path := box.Findings().SecondDoor; path != "" {
		return nil, fmt.Errorf("any user may write to %s, which is a way out of the sandbox: "+
			"move it, or chmod o-w", path)
	}
	if r.Exec != nil && box.Unwatched() != "" {
		return nil, fmt.Errorf("the run denied a program, which cannot be done here: %s", box.Unwatched())
	}
	door.Address = box.DoorAddr()
	if err := box.Run(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, ErrTimeout)
	defer cancel()
	code, err := status(box.Wait(ctx))
	door.Close()
	return &Result{Status: code}, cmp.Or(err, box.Close())
}

// IsGenerated reports whether a path lies in a folder of dependencies, caches or history, by its name.
func IsGenerated(path string) bool {
	generated := func(name string) bool { return slices.Contains(generatedFolders, name) }
	return slices.ContainsFunc(strings.Split(path, "/"), generated)
}
