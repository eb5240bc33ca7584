package console

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"

	"example.com/hoplog/cmd/internal/view"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/verifier/rules"
	agentrules "example.com/hoplog/verifier/rules/agent"
)

// A report lists this many cases and hops, and says how many more there are.
const reportCases, reportHops = 1000, 200

// WriteReport verifies a bundle and writes one printable page about it, which
// loads nothing and runs no script. A bad verdict is no error: the page gives it.
func WriteReport(w io.Writer, bundlePath string, options report.Options) (*report.Report, error) {
	page, r, err := renderReport(bundlePath, filepath.Base(bundlePath), options)
	if err == nil {
		_, err = w.Write(page)
	}
	return r, err
}

func renderReport(path, fileName string, options report.Options) ([]byte, *report.Report, error) {
	var rows []hopRow
	var describer rules.Describer
	var artifacts []agentrules.Artifact
	options.Hop = func(hop *record.Hop) {
		if len(rows) < reportHops {
			rows = append(rows, newHopRow(len(rows), hop, &describer))
		}
		var a agentrules.Artifact
		if hop.Body.Kind == agentrules.KindArtifact && len(artifacts) < reportHops && hop.Decode(agentrules.ContentArtifact, &a) == nil {
			a.Name = brief(a.Name)
			artifacts = append(artifacts, a)
		}
	}
	r, err := readBriefly(path, options, reportCases)
	if err != nil {
		return nil, nil, err
	}
	labelRows(rows, r)
	if c := r.Conversation; c != nil && len(c.Entries) > reportCases {
		c.CutAt = c.Entries[reportCases].Hop
		c.Entries = c.Entries[:reportCases]
	}
	var style []byte
	for _, name := range []string{"base", "parts", "audit", "report"} {
		sheet, _ := files.ReadFile("static/" + name + ".css")
		style = append(style, sheet...)
	}
	styleHash := sha256.Sum256(style)
	var page bytes.Buffer
	err = view.Render(&page, pages()["report"], "report", map[string]any{
		"View": newVerdictView(r, fileName), "Rows": rows, "Artifacts": artifacts, "FileName": fileName, "Digest": digestOf(path),
		"Style":  template.CSS(style),
		"Policy": "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) + "'",
	})
	return page.Bytes(), r, err
}

// digestOf is empty for an unpacked bundle, which is a folder.
func digestOf(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
