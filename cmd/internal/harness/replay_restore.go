package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/hoplog/broker/model"
	"example.com/hoplog/broker/proxy"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/agent"
	"example.com/hoplog/sandbox"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

const (
	// maxReplayMemory is the most that a bundle can ask for.
	maxReplayMemory = 4 << 30
	// spareFolder is where a sandbox shows the inputs if it cannot show them where they were.
	spareFolder = "/hoplog-replay"
)

// restore writes the inputs under a private folder, and returns the command to run on them.
func (r *Recording) restore(ctx context.Context, engine *sandbox.Engine, private string, o ReplayOptions,
	result *ReplayResult) (*agent.Rerun, error) {
	rerun := &agent.Rerun{Command: agent.Command{
		Args: slices.Clone(r.command.Args), Env: r.settings(o.Env), Mounts: slices.Clone(o.Mounts),
		Timeout: o.Timeout,
		Limits:  sandbox.Limits{Memory: cmp.Or(o.Memory, min(r.environment.Memory, maxReplayMemory))},
	}}
	var err error
	rerun.Proxy.Models, err = r.models()
	if err != nil {
		return nil, err
	}
	rerun.Image, err = r.image(ctx, engine)
	if err != nil {
		return nil, err
	}
	if r.environment.Dir != "" {
		rerun.Restored = filepath.Join(private, "inputs")
		rerun.Target = r.environment.Dir
		rerun.Writable = r.environment.Writable
		if err := r.writeInputs(rerun.Restored); err != nil {
			return nil, fmt.Errorf("the inputs cannot be restored: %w", err)
		}
	}
	err = rerun.Find(ctx)
	result.Missing = r.missingPackages(rerun.Packages())
	result.Advice = r.installAdvice(result.Missing)
	if errors.Is(err, agent.ErrNoProgram) {
		return nil, fmt.Errorf("%w. %s", err,
			cmp.Or(result.Advice, "Install it, and put it on the PATH or name its folder with --mount"))
	}
	if err != nil {
		return nil, err
	}
	for _, m := range rerun.Mounts {
		if m.Source != "" {
			result.Mounts = append(result.Mounts, m.Source)
		}
	}
	return rerun, placeFolder(rerun, result)
}

// settings returns the command's variables.
// None takes its value from this machine unless the reviewer says so.
func (r *Recording) settings(given []string) []string {
	var env []string
	for _, name := range r.command.Env {
		env = append(env, name+"="+standIn(name))
	}
	for _, name := range r.environment.Secrets {
		env = append(env, name+"="+proxy.PlaceholderFor(name))
	}
	env = slices.Concat(env, r.environment.Settings, given)
	// A PATH that was not frozen is this machine's.
	return slices.DeleteFunc(env, func(setting string) bool { return setting == "PATH="+standIn("PATH") })
}

// models returns the run's upstreams. They have no keys, and are never dialled.
func (r *Recording) models() ([]*model.Upstream, error) {
	var models []*model.Upstream
	for i, spec := range r.upstreams {
		if i < len(r.environment.Models) && r.environment.Models[i] != "" {
			spec = r.environment.Models[i] + "=" + spec
		}
		upstream, err := model.Parse(spec)
		if err != nil {
			return nil, fmt.Errorf("the run's model: %w", err)
		}
		models = append(models, upstream)
	}
	return models, nil
}

var imageDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// image finds the run's image by its digest alone. A name could be that of any image here.
func (r *Recording) image(ctx context.Context, engine *sandbox.Engine) (string, error) {
	digest := r.command.Digest
	if digest == "" && r.command.Image == "" {
		return "", nil
	}
	if !imageDigest.MatchString(digest) {
		return "", errors.New("the run names an image, and froze no digest of it")
	}
	if _, err := engine.Resolve(ctx, digest); err != nil {
		return "", fmt.Errorf("the run needs the image %.200q. Whoever recorded it can hand it over with "+
			"podman save; take it in with podman load (%w)", r.command.Image, err)
	}
	return digest, nil
}

// writeInputs restores the frozen files, each checked against the freeze. Links come last, so that
// nothing is written through one.
func (r *Recording) writeInputs(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var total int64
	for _, input := range r.inputs.Files {
		total += r.files[harnessrules.InputPrefix+input.Path].length()
		if total > 2*harnessrules.MaxInputTotal { // markers can be longer than what they hide
			return fmt.Errorf("they hold over %s", text.Size(2*harnessrules.MaxInputTotal))
		}
		if err := makeFolders(root, path.Dir(input.Path)); err != nil {
			return err
		}
		if err := r.writeInput(root, input); err != nil {
			return fmt.Errorf("%.200q: %w", input.Path, err)
		}
	}
	if err := r.makeEmptyFolders(root); err != nil {
		return err
	}
	return r.writeLinks(root)
}

// makeFolders makes a folder that the sandbox's user can enter, whatever the umask.
func makeFolders(root *os.Root, folder string) error {
	if err := root.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for ; folder != "."; folder = path.Dir(folder) {
		if err := root.Chmod(folder, 0o755); err != nil {
			return err
		}
	}
	return root.Chmod(".", 0o755)
}

func (r *Recording) writeInput(root *os.Root, input harnessrules.Input) error {
	if input.Link != "" {
		return nil
	}
	content := r.files[harnessrules.InputPrefix+input.Path]
	data, err := content.read(2 * harnessrules.MaxInputTotal)
	if err != nil {
		return err
	}
	if digest, _ := harnessrules.InputDigest(data); content == nil || digest != input.SHA256 {
		return errors.New("the bundle does not hold the file that the run froze")
	}
	mode := fs.FileMode(0o644)
	if input.Executable {
		mode = 0o755
	}
	return errors.Join(root.WriteFile(input.Path, data, mode), root.Chmod(input.Path, mode))
}

// makeEmptyFolders makes the folders that the run wrote into and did not make. The freeze lists only files.
func (r *Recording) makeEmptyFolders(root *os.Root) error {
	changes, err := r.changes()
	if err != nil {
		return err
	}
	made := 0
	for name := range changes {
		folder := path.Dir(name)
		if !fs.ValidPath(name) || changes[folder].Change == agent.Added || agent.IsGenerated(name) {
			continue
		}
		if _, err := root.Lstat(folder); err == nil {
			continue
		}
		made++
		if made > harnessrules.MaxInputs {
			return fmt.Errorf("the run wrote into over %d folders that it did not freeze", harnessrules.MaxInputs)
		}
		if err := makeFolders(root, folder); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recording) writeLinks(root *os.Root) error {
	isNoLink := func(f harnessrules.Input) bool { return f.Link == "" }
	links := slices.DeleteFunc(slices.Clone(r.inputs.Files), isNoLink)
	for _, link := range links {
		if err := root.Symlink(link.Link, link.Path); err != nil {
			return err
		}
	}
	for _, link := range links {
		if _, err := root.Stat(link.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the link %.200q does not stay inside its folder", link.Path)
		}
	}
	return nil
}

// systemPlaces match the paths at which a bundle's files would stand in for the sandbox's own.
var systemPlaces = regexp.MustCompile(
	`^/((usr|s?bin|lib\w*|etc|opt|nix|proc|sys|dev|run|\.hoplog[^/]*|var/(cache|run|lock))(/.*)?|tmp|var|)$`)

// placeFolder shows the inputs where they were, if that covers nothing and lies in
// nothing of this machine's. Then it makes room for the mounts that lie in them.
func placeFolder(rerun *agent.Rerun, result *ReplayResult) error {
	was := rerun.Target
	if was == "" {
		return nil
	}
	inMount := slices.ContainsFunc(rerun.Mounts, func(m sandbox.Mount) bool {
		return strings.HasPrefix(was+"/", mountPoint(m)+"/")
	})
	plain := path.IsAbs(was) && path.Clean(was) == was && text.Line(was) == was
	if inMount || !plain || systemPlaces.MatchString(was) {
		result.note("the inputs are in %s, and not in %.200q as they were", spareFolder, was)
		rerun.Target = spareFolder
		for i, arg := range rerun.Args {
			if rest, inside := strings.CutPrefix(arg, was+"/"); inside && was != "/" {
				rerun.Args[i] = spareFolder + "/" + rest
			}
		}
	}
	root, err := os.OpenRoot(rerun.Restored)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, m := range rerun.Mounts {
		if name, inside := strings.CutPrefix(mountPoint(m), rerun.Target+"/"); inside && m.Source != "" {
			err = cmp.Or(err, makeMountPoint(root, name, m.Source))
		}
	}
	return err
}

func mountPoint(m sandbox.Mount) string {
	target, _ := filepath.Abs(cmp.Or(m.Target, m.Source))
	return target
}

func makeMountPoint(root *os.Root, name, source string) error {
	if info, err := os.Stat(source); err != nil || info.IsDir() {
		return makeFolders(root, name)
	}
	if _, err := root.Lstat(name); err == nil {
		return nil
	}
	return errors.Join(makeFolders(root, path.Dir(name)), root.WriteFile(name, nil, 0o644))
}

// removeRestored removes a private folder, in which the command may have left folders that are shut.
func removeRestored(private string) {
	if os.RemoveAll(private) == nil {
		return
	}
	filepath.WalkDir(private, func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			os.Chmod(name, 0o700)
		}
		return nil
	})
	os.RemoveAll(private)
}
