package main

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var updateReference = flag.Bool("update-reference", false, "write docs/commands.md again")

const checkout = "../.."

func TestCommandReferenceIsTheHelp(t *testing.T) {
	t.Setenv("HOPLOG_LOG", "")
	var page, sections bytes.Buffer
	page.WriteString("# Commands\n\nThis page is each command's `--help`; `make reference` writes it. Results go to stdout, progress to\n" +
		"stderr. Exit status 0 is success, 1 a bad verdict or a FAILED run, and 2 a job that could not be done.\n" +
		"`hoplog completion --help` sets up completion for bash, zsh, fish and PowerShell.\n")
	var describe func(cmd *cobra.Command)
	describe = func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		if cmd.Runnable() {
			fmt.Fprintf(&sections, "\n## %s\n\n```text\n%s\n\n", cmd.CommandPath(), cmd.UseLine())
			for _, part := range []string{cmd.Long, cmd.Flags().FlagUsagesWrapped(110), cmd.Example} {
				if part = strings.TrimRight(part, "\n"); part != "" {
					fmt.Fprintf(&sections, "%s\n\n", part)
				}
			}
			sections.Truncate(sections.Len() - 1)
			sections.WriteString("```\n")
			fmt.Fprintf(&page, "| [%s](#%s) | %s |\n", strings.TrimPrefix(cmd.CommandPath(), "hoplog "),
				strings.ReplaceAll(cmd.CommandPath(), " ", "-"), cmd.Short)
		}
		for _, sub := range cmd.Commands() {
			describe(sub)
		}
	}
	root := newRoot()
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n| %s | |\n|---|---|\n", strings.TrimSuffix(group.Title, ":"))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				describe(cmd)
			}
		}
	}
	page.Write(sections.Bytes())
	path := filepath.Join(checkout, "docs", "commands.md")
	if *updateReference {
		os.WriteFile(path, page.Bytes(), 0o644)
	}
	if stored, err := os.ReadFile(path); !bytes.Equal(stored, page.Bytes()) {
		t.Errorf("docs/commands.md is out of date (%v): run make reference", err)
	}
}

// sources returns the text of the checkout's files whose names end in suffix, by path.
func sources(t *testing.T, suffix string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(checkout, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != checkout && (entry.Name()[0] == '.' || entry.Name() == "dist") {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(path, suffix) {
			var text []byte
			text, err = os.ReadFile(path)
			files[path] = string(text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestDocsNameOnlyPagesAndTestsThatExist(t *testing.T) {
	defined := map[string]bool{}
	for _, text := range sources(t, "_test.go") {
		for _, m := range regexp.MustCompile(`(?m)^func (\w+)\(`).FindAllStringSubmatch(text, -1) {
			defined[m[1]] = true
		}
	}
	pages := sources(t, ".md")
	for path, text := range pages {
		for _, m := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(m[1], filepath.Base(path)))
			if _, err := os.Stat(target); err != nil || m[2] != "" && !hasHeading(pages[target], m[2]) {
				t.Errorf("%s links to %s, which is not there", path, m[0][1:])
			}
		}
		for _, name := range regexp.MustCompile(`\b(Test|Fuzz|Benchmark)[A-Z]\w+`).FindAllString(text, -1) {
			if !defined[name] {
				t.Errorf("%s names %s, which is not there", path, name)
			}
		}
	}
}

func hasHeading(page, anchor string) bool {
	for _, m := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), "")
		if strings.ReplaceAll(words, " ", "-") == anchor {
			return true
		}
	}
	return false
}
