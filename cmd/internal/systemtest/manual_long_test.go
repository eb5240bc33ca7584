//go:build long && linux

package systemtest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")

// TestLongManual runs the sh blocks of each page, in order, as a reader with a new home would.
func TestLongManual(t *testing.T) {
	pages := append(must(filepath.Glob("../../../docs/*.md")), "../../../README.md", "../../../deploy/README.md")
	for _, page := range pages {
		var script strings.Builder
		for _, block := range shellBlock.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			script.WriteString(block[1])
		}
		if script.Len() == 0 {
			continue
		}
		t.Run(strings.TrimPrefix(page, "../../../"), func(t *testing.T) {
			s := newSite(t)
			for _, folder := range []string{"deploy", "docs", "verifier/python", "verifier/testdata"} {
				must(0, os.CopyFS(s.path(folder), os.DirFS(filepath.Join("../../..", folder))))
			}
			p := s.start("env", "HOPLOG_HOME="+s.path("home"), "PATH="+binDir+":"+os.Getenv("PATH"), "bash", "-exc", script.String())
			if p.stdin.Close(); p.wait() != 0 {
				t.Error(p.said())
			}
		})
	}
}
