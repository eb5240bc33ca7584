package agent

import (
	"bufio"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/hoplog/sandbox"
)

// maxProgramSteps bounds the links and interpreters that lead to a program.
const maxProgramSteps = 64

// A programFinder works out what a sandbox with the host's system folders needs
// besides, so that a command is the same program in it as it is outside.
type programFinder struct {
	ctx     context.Context
	workDir string   // with its links resolved; the agent may have written anything there
	visible []string // what the sandbox shows at its own path, besides the system folders
	mounts  []sandbox.Mount
	env     []string
	path    []string // folders to put in front of PATH
	venvs   []string // the interpreters of the virtual environments so far
	steps   int
}

// findProgram finds the command's program on the host. With a sandbox, it adds
// the mounts that the program needs. The error says why it could not start.
func (c *Command) findProgram(ctx context.Context, isolated bool) error {
	if len(c.Args) == 0 {
		return nil
	}
	f := &programFinder{ctx: ctx}
	if c.WorkDir != "" {
		f.workDir = RealPath(c.WorkDir)
		f.visible = []string{f.workDir}
	}
	for _, m := range c.Mounts {
		if source, _ := filepath.Abs(m.Source); m.Source != "" && m.Target == "" {
			f.visible = append(f.visible, source)
		}
	}
	program, err := lookPath(c.Args[0], cmp.Or(c.Dir, f.workDir))
	if err == nil && isolated {
		program, err = f.addCommand(program)
	}
	if err != nil {
		return fmt.Errorf("%s cannot start: %w", c.Args[0], err)
	}
	if filepath.Base(c.Args[0]) != c.Args[0] || len(f.path) > 0 || filepath.Base(program) != c.Args[0] {
		c.program = program
	}
	if len(f.path) > 0 {
		f.env = append(f.env, "PATH="+strings.Join(append(f.path, os.Getenv("PATH")), ":"))
	}
	c.Mounts = slices.Concat(c.Mounts, f.mounts)
	c.Env = slices.Concat(f.env, c.Env)
	return nil
}

// choosesItsOwnView reports whether the command's settings give its program
// another path in the sandbox than it has on the host.
func (c *Command) choosesItsOwnView() bool {
	if len(c.Args) == 0 {
		return false
	}
	setsPath := func(setting string) bool { return strings.HasPrefix(setting, "PATH=") }
	moves := func(m sandbox.Mount) bool {
		onPath := filepath.Base(m.Target) == c.Args[0] || slices.Contains(filepath.SplitList(os.Getenv("PATH")), m.Target)
		return m.Target != "" && (onPath || within(m.Target, c.Args[0]))
	}
	return slices.ContainsFunc(c.Env, setsPath) || slices.ContainsFunc(c.Mounts, moves)
}

// lookPath finds a program as a shell in the folder start would, or else as one here would.
func lookPath(name, start string) (string, error) {
	if inStart := filepath.Join(start, name); filepath.Base(name) != name && !filepath.IsAbs(name) {
		if _, err := os.Lstat(inStart); err == nil {
			name, _ = filepath.Abs(inStart)
		}
	}
	path, err := exec.LookPath(name)
	switch {
	case err == nil:
		return filepath.Abs(path)
	case errors.Is(err, os.ErrPermission):
		return "", errors.New("it is not executable: use chmod +x, or name its interpreter before it")
	case filepath.Base(name) == name:
		return "", errors.New("it is not on the PATH: install it, activate its environment, or give its path")
	}
	return "", errors.Unwrap(err)
}

// addCommand adds the command's program and any active virtual environment,
// which a shell script would use. It returns the program's path in the sandbox.
func (f *programFinder) addCommand(path string) (string, error) {
	program, err := f.addFound(path)
	if err != nil {
		return "", err
	}
	if python, _ := exec.LookPath("python"); within(os.Getenv("VIRTUAL_ENV"), python) {
		f.add(python) // the command may well do without it
	}
	return program, nil
}

// addFound adds a program that was looked up, and returns the path by which to
// start it. That leaves out a shim, and any link that the sandbox will not have.
func (f *programFinder) addFound(found string) (string, error) {
	path, err := f.behindShim(found)
	if err != nil {
		return "", err
	}
	for next := path; next != ""; next = linkTarget(next) {
		if f.shows(next) || len(installationOf(next).parts) > 0 {
			path = next
			break
		}
	}
	if path != found && filepath.Base(path) == filepath.Base(found) && !sandbox.InHostSystem(path) {
		f.path = append(f.path, filepath.Dir(path))
	}
	return path, f.add(path)
}

// The shims of pyenv, rbenv, nodenv and asdf are scripts with these lines.
var (
	shimManager = regexp.MustCompile(`(?m)^exec "?([^"\s]+)"? exec `)
	shimRoot    = regexp.MustCompile(`(?m)^export (\w+_ROOT)="(.*)"$`)
)

// behindShim asks a version manager which program its shim stands for.
func (f *programFinder) behindShim(path string) (string, error) {
	// What an agent could have written is never run outside the sandbox.
	if filepath.Base(filepath.Dir(path)) != "shims" || within(f.workDir, path) || within(f.workDir, RealPath(path)) ||
		!slices.Contains(filepath.SplitList(os.Getenv("PATH")), filepath.Dir(path)) {
		return path, nil
	}
	script := fileStart(path)
	manager := shimManager.FindStringSubmatch(script)
	if manager == nil {
		return path, nil
	}
	which := exec.CommandContext(f.ctx, manager[1], "which", filepath.Base(path))
	if root := shimRoot.FindStringSubmatch(script); root != nil {
		which.Env = append(os.Environ(), root[1]+"="+root[2])
	}
	out, err := which.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := strings.Cut(string(failed.Stderr), "\n")
		return "", fmt.Errorf("its version manager says: %s", reason)
	}
	return strings.TrimSpace(string(out)), err
}

// add makes the program at path able to start: each link on the way to it, the
// installation that it belongs to, and its interpreter.
func (f *programFinder) add(path string) error {
	f.steps++
	if f.steps > maxProgramSteps {
		return errors.New("its links or interpreters lead in a circle")
	}
	// This comes first, so that no link and no #! line can have any other kind of file mounted.
	interpreter, err := f.checkProgram(path)
	if err != nil {
		return err
	}
	if err := f.show(path); err != nil {
		return err
	}
	if next := linkTarget(path); next != "" {
		return f.add(next)
	}
	if resolved := RealPath(path); !f.shows(resolved) && f.showsParentLink(path) {
		return f.add(resolved)
	}
	return f.addInterpreter(interpreter)
}

// showsParentLink reports whether a folder on the way to path is a link that the sandbox sees as one.
func (f *programFinder) showsParentLink(path string) bool {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if linkTarget(dir) != "" && f.shows(dir) && !slices.Contains(f.visible, dir) {
			return true
		}
	}
	return false
}

// addInterpreter takes the words of a #! line.
func (f *programFinder) addInterpreter(words []string) error {
	if len(words) == 0 {
		return nil
	}
	if err := f.add(words[0]); err != nil {
		return fmt.Errorf("its interpreter %q: %w", words[0], err)
	}
	named := slices.IndexFunc(words[1:], func(word string) bool { return word[0] != '-' && !strings.Contains(word, "=") })
	if filepath.Base(words[0]) != "env" || named < 0 {
		return nil
	}
	path, err := lookPath(words[1+named], "")
	if err == nil {
		_, err = f.addFound(path)
	}
	if err != nil {
		return fmt.Errorf("its interpreter %q: %w", words[1+named], err)
	}
	return nil
}

// checkProgram refuses a file that the sandbox could not execute. For a script
// it returns the words of the #! line.
func (f *programFinder) checkProgram(path string) (interpreter []string, err error) {
	info, err := os.Stat(path)
	if err != nil && strings.HasSuffix(path, "\r") {
		return nil, errors.New("the script has Windows line ends: save it with LF alone")
	}
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return nil, fmt.Errorf("%s is not executable", path)
	}
	if private := f.privatePart(path, info); private != "" {
		return nil, fmt.Errorf("the agent is another user, and may not use %s: allow that with chmod -R o+rX", private)
	}
	line, _, _ := strings.Cut(fileStart(path), "\n")
	if rest, isScript := strings.CutPrefix(line, "#!"); isScript {
		return strings.FieldsFunc(rest, func(r rune) bool { return r == ' ' || r == '\t' }), nil
	}
	binary, err := elf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Linux program, and has no #! line: name its interpreter before it", path)
	}
	defer binary.Close()
	for _, segment := range binary.Progs {
		if segment.Type != elf.PT_INTERP {
			continue
		}
		loader, _ := bufio.NewReader(io.LimitReader(segment.Open(), 4096)).ReadString(0)
		if loader := strings.TrimSuffix(loader, "\x00"); !f.shows(loader) {
			return nil, fmt.Errorf("it needs %s and the libraries there: --mount their folder", loader)
		}
	}
	return nil, nil
}

// privatePart returns the program, or a folder on the way to it, that other users may not use.
func (f *programFinder) privatePart(path string, info os.FileInfo) string {
	if resolved := RealPath(path); info.Mode()&0o005 != 0o005 && !within(f.workDir, resolved) {
		return resolved
	}
	for dir := filepath.Dir(path); f.shows(dir) && !slices.Contains(f.visible, dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o001 == 0 && !within(f.workDir, dir) {
			return dir
		}
	}
	return ""
}

// show mounts the installation that a program belongs to, or else the program alone.
func (f *programFinder) show(path string) error {
	install := installationOf(path)
	for _, part := range install.parts {
		if f.mount(part) && part == filepath.Dir(path) {
			f.mounts = append(f.mounts, activationCovers(part)...)
		}
	}
	f.mount(path)
	if install.interpreter != "" && !slices.Contains(f.venvs, install.interpreter) {
		f.venvs = append(f.venvs, install.interpreter)
		return f.add(install.interpreter)
	}
	if base, packages := userPackages(path); packages != "" && f.venvs == nil && f.mount(packages) {
		f.env = append(f.env, "PYTHONUSERBASE="+base)
	}
	return nil
}

// mount shows path, and reports whether it was hidden until now.
func (f *programFinder) mount(path string) bool {
	if f.shows(path) {
		return false
	}
	f.visible = append(f.visible, path)
	f.mounts = append(f.mounts, sandbox.Mount{Source: path})
	return true
}

func (f *programFinder) shows(path string) bool {
	holds := func(folder string) bool { return within(folder, path) }
	return sandbox.InHostSystem(path) || slices.ContainsFunc(f.visible, holds)
}

// fileStart returns the first 4 KiB of a file, or nothing.
func fileStart(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 4<<10))
	return string(start)
}
