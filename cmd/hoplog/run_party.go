package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/evaluation"
)

// partyFlags put someone's own program in a role.
type partyFlags struct {
	role           string
	image, command string
	files, mounts  []string
	output         string
	memory         uint32
}

func (p *partyFlags) add(f *pflag.FlagSet, role string) {
	p.role = role
	f.StringVar(&p.image, role+"-image", "", "play "+role+" with this local `IMAGE`, whose digest is frozen")
	f.StringVar(&p.command, role+"-command", "", "the `COMMAND` to run in it, or with no image, from the host's /usr")
	f.StringArrayVar(&p.files, role+"-file", nil, "freeze this `FILE`, and put it in ${HOPLOG_FILES} (repeatable)")
	f.StringArrayVar(&p.mounts, role+"-mount", nil,
		"let it read this `PATH` of the host, which is not frozen (repeatable)")
	f.Uint32Var(&p.memory, role+"-memory", 0, "its memory in `MiB` (default 2048)")
}

func (p *partyFlags) own() bool { return p.image != "" || p.command != "" }

func (p *partyFlags) read(into *evaluation.Party) (err error) {
	*into = evaluation.Party{Image: p.image, Mounts: p.mounts, WorkDir: p.output, Memory: int64(p.memory) << 20}
	into.Command, err = shellquote.Split(p.command)
	if err != nil {
		return fmt.Errorf("--%s-command: %w", p.role, err)
	}
	into.Files = map[string][]byte{}
	for _, path := range p.files {
		name := filepath.Base(path)
		if into.Files[name] != nil {
			return fmt.Errorf("two of %s's files are named %s: rename one", p.role, name)
		}
		into.Files[name], err = text.ReadBytes(path, evaluation.MaxFiles)
		if err != nil {
			return err
		}
	}
	for _, path := range p.mounts {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("--%s-mount: %w", p.role, err)
		}
	}
	if p.output == "" {
		return nil
	}
	if entries, _ := os.ReadDir(p.output); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and what it holds would not be frozen: name a new folder", p.output)
	}
	return os.MkdirAll(p.output, 0o755)
}
