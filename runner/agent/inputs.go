package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/broker/secrets"
	"example.com/hoplog/log/text"
	"example.com/hoplog/sandbox/workdir"
	agentrules "example.com/hoplog/verifier/rules/agent"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// maxLeftOut bounds the names of what is not frozen. The rest is counted.
const maxLeftOut = 100

var (
	// secretFile matches the files and folders in which people keep credentials.
	secretFile = regexp.MustCompile(`(?i)^(\.env([.-].*|rc)?|.*\.(env|pem|key|p12|pfx|jks|kdbx|tfstate|tfvars)|` +
		`id_(rsa|dsa|ecdsa|ed25519)|\.(netrc|npmrc|pypirc|pgpass|git-credentials|ssh|aws|azure|gnupg|kube|docker)|` +
		`\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|txt))?)$`)
	// earlierOutput matches what an earlier run left. It is neither an input nor missed as one.
	earlierOutput = regexp.MustCompile(`\.(hoplog|eval)$|\.(report|hitlog)\.jsonl$|\.report\.html$|` +
		`^(results|samples_.*)_\d{4}-\d\d-\d\dT[\d.-]+\.jsonl?$`)
)

// frozenInputs are the files of a folder as a run records them, with their secrets hidden.
type frozenInputs struct {
	harnessrules.Inputs

	dir     string
	keys    secrets.Keys
	hider   *secrets.Hider
	content map[string]inputContent // by path
	size    int64
}

type inputContent struct {
	data   []byte
	hidden []journal.Content
}

func newInputs(dir string, keys secrets.Keys, hider *secrets.Hider) *frozenInputs {
	in := &frozenInputs{dir: dir, keys: keys, hider: hider, content: map[string]inputContent{}}
	if dir != "" {
		hider.GiveFiles(dir)
	}
	return in
}

// readInputs reads all of a command's work folder. Of a folder that the command merely
// starts in, it reads only what the command line names: nobody asked to hand over the rest.
func readInputs(ctx context.Context, c Command, keys secrets.Keys, hider *secrets.Hider) (*frozenInputs, error) {
	if c.WorkDir == "" {
		in := newInputs(c.Dir, keys, hider)
		in.addNamed(c.Args)
		in.finish()
		return in, nil
	}
	in := newInputs(c.WorkDir, keys, hider)
	if err := in.addFolder(ctx); err != nil {
		return nil, err
	}
	in.finish()
	return in, nil
}

func (in *frozenInputs) addFolder(ctx context.Context) error {
	ignorer := newIgnorer(in.dir)
	err := workdir.Walk(in.dir, func(e workdir.Entry) error {
		isFolder := e.Info.IsDir()
		switch {
		case isFolder && ignorer.generated(e.Path), !isFolder && earlierOutput.MatchString(path.Base(e.Path)):
		case secretFile.MatchString(path.Base(e.Path)):
			in.leaveOut(e.Path, "it may hold secrets")
		case ignorer.ignores(e.Path, isFolder):
			if !isFolder || !in.holdsOnlyOutput(e.Path) {
				in.leaveOut(e.Path, "a .gitignore names it")
			}
		case isFolder:
			return ctx.Err()
		default:
			in.add(e.Path, e.Info, e.Link)
		}
		if isFolder {
			return fs.SkipDir
		}
		return ctx.Err()
	})
	if err != nil {
		return fmt.Errorf("cannot read the work folder %s: %w", in.dir, err)
	}
	return nil
}

func (in *frozenInputs) holdsOnlyOutput(folder string) bool {
	return workdir.Walk(filepath.Join(in.dir, folder), func(e workdir.Entry) error {
		if !e.Info.IsDir() && !earlierOutput.MatchString(path.Base(e.Path)) {
			return fs.ErrExist
		}
		return nil
	}) == nil
}

// addNamed adds each argument that is a file in the folder, and that the agent can read.
func (in *frozenInputs) addNamed(args []string) {
	if in.dir == "" {
		return
	}
	in.leaveOut(".", "without a work folder, only the files on the command line are frozen")
	ignorer := newIgnorer(in.dir)
	for _, arg := range args {
		name := filepath.ToSlash(filepath.Clean(strings.TrimPrefix(arg, in.dir+string(filepath.Separator))))
		if _, added := in.content[name]; added || !fs.ValidPath(name) || keepsPrivate(ignorer, name) {
			continue
		}
		f, err := workdir.Open(in.dir, name)
		if err != nil {
			continue
		}
		info, err := f.Stat()
		f.Close()
		if err == nil && info.Mode()&0o004 != 0 {
			in.add(name, info, "")
		}
	}
}

// keepsPrivate reports whether a file, or a folder on the way to it, is ignored or secret.
func keepsPrivate(ignorer *ignorer, name string) bool {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if secretFile.MatchString(part) || ignorer.ignores(path.Join(parts[:i+1]...), i < len(parts)-1) {
			return true
		}
	}
	return earlierOutput.MatchString(path.Base(name))
}

func (in *frozenInputs) add(name string, info fs.FileInfo, link string) {
	switch {
	case !utf8.ValidString(name + link):
		in.leaveOut(name, "its name is not UTF-8")
	case in.hide(name) != name || in.hide(link) != link:
		in.leaveOut(name, "its name holds a secret")
	case len(in.Files) == harnessrules.MaxInputs:
		in.leaveOut(name, fmt.Sprintf("over the limit of %d files", harnessrules.MaxInputs))
	case link != "" && (path.IsAbs(link) || !fs.ValidPath(path.Join(path.Dir(name), link))):
		in.leaveOut(name, "it is a link that leads out of the folder")
	case link != "":
		in.Files = append(in.Files, harnessrules.Input{Path: name, Link: link})
	case info.Size() > harnessrules.MaxInputSize:
		in.leaveOut(name, "over the limit of "+text.Size(harnessrules.MaxInputSize)+" for a file")
	case in.size+info.Size() > harnessrules.MaxInputTotal:
		in.leaveOut(name, "over the limit of "+text.Size(harnessrules.MaxInputTotal)+" for all files")
	default:
		data, err := workdir.ReadFile(in.dir, name, info.Size())
		if err != nil {
			in.leaveOut(name, "it could not be read as a file")
			return
		}
		in.size += info.Size()
		in.content[name] = inputContent{data: in.keys.Bytes(data)}
		in.hider.Learn(string(data))
		in.Files = append(in.Files, harnessrules.Input{Path: name, Executable: info.Mode()&0o100 != 0})
	}
}

func (in *frozenInputs) hide(s string) string { return in.hider.NewHop().String(in.keys.String(s)) }

func (in *frozenInputs) leaveOut(name, why string) {
	if len(in.LeftOut) == maxLeftOut {
		in.MoreLeftOut++
		return
	}
	name = strings.ToValidUTF8(in.hide(name), "\uFFFD")
	in.LeftOut = append(in.LeftOut, harnessrules.LeftOut{Path: name, Why: why})
}

// finish hides the secrets, now that every file has had its turn to give one away.
func (in *frozenInputs) finish() {
	slices.SortFunc(in.Files, func(a, b harnessrules.Input) int { return strings.Compare(a.Path, b.Path) })
	for i, f := range in.Files {
		if f.Link != "" {
			continue
		}
		hop := in.hider.NewHop()
		data := hop.Bytes(in.content[f.Path].data)
		in.content[f.Path] = inputContent{data, hop.Content()}
		in.Files[i].SHA256, _ = harnessrules.InputDigest(data)
	}
}

// record writes each file as an artifact, and lets go of its content.
func (in *frozenInputs) record(j *journal.Journal, party string) error {
	for _, f := range in.Files {
		if f.Link != "" {
			continue
		}
		content := in.content[f.Path]
		delete(in.content, f.Path)
		stream := j.NewStream(agentrules.ContentFile)
		if _, err := stream.Write(content.data); err != nil {
			stream.Discard()
			return err
		}
		file, err := stream.Finish()
		if err != nil {
			return err
		}
		artifact := journal.JSON(agentrules.ContentArtifact, agentrules.Artifact{
			Name: harnessrules.InputPrefix + f.Path, Size: file.Size(), SHA256: sha256.Sum256(content.data),
		})
		_, err = j.Add(journal.Hop{
			From: party, To: "recorder", Kind: agentrules.KindArtifact,
			Content: append(content.hidden, artifact, file),
		})
		if err != nil {
			return err
		}
	}
	return j.Sync()
}
