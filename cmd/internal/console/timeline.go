package console

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/cmd/internal/view"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/report"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/rules"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/replay"
)

// These bound what a page shows of one content and of all a hop's, in bytes. The rest is a download away.
const maxShown, maxShownInAll = 32 << 10, 256 << 10

// A hopRow is a hop's line in a timeline.
type hopRow struct {
	At uint64 // its position
	record.Body
	replay.Description
	Gist string // the description on one line
}

// gistWidth is how much of a gist a row shows, in characters.
const gistWidth = 140

// labelRows sets each row's gist, once the whole bundle has been read.
func labelRows(rows []hopRow, r *report.Report) {
	byKind := map[string][]*hopRow{}
	for i := range rows {
		row := &rows[i]
		row.Gist = row.Text(r.Signed(row.At))
		if held := r.HeldBack(row.Kind, row.Ref); held != "" {
			row.Decision, row.Gist = report.HeldBack, held
		}
		byKind[row.Kind] = append(byKind[row.Kind], row)
	}
	for _, alike := range byKind {
		// The first row is told apart from the second, and each other from the one before.
		neighbour := alike[min(1, len(alike)-1)].Gist
		for _, row := range alike {
			whole := row.Gist
			row.Gist = report.Distinguish(whole, neighbour, gistWidth)
			neighbour = whole
		}
	}
}

func (e *evidence) rows(positions []int) (rows []hopRow, err error) {
	describer := rules.NewDescriber(e.Rules)
	err = e.Index.Read(positions, func(at int, hop *record.Hop) {
		rows = append(rows, newHopRow(at, hop, describer))
	})
	labelRows(rows, e.Report)
	return rows, err
}

func newHopRow(at int, hop *record.Hop, describer *rules.Describer) hopRow {
	row := hopRow{At: uint64(at), Body: hop.Body, Description: describer.Describe(hop)}
	row.Content, row.Awaited = nil, nil
	return row
}

func (req *request) timeline(e *evidence) error {
	form := req.r.URL.Query()
	if typed := strings.NewReplacer(",", "", " ", "", "#", "").Replace(form.Get("hop")); typed != "" {
		at, err := e.position(typed)
		if err != nil {
			return err
		}
		return req.seeOther(fmt.Sprintf("/audit/%s/timeline?page=%d#hop-%d", e.Key, at/pageSize+1, at))
	}
	positions, total := e.Index.Select(form.Get("kind"), form.Get("decision"), req.skipped(), pageSize)
	rows, err := e.rows(positions)
	if err != nil {
		return err
	}
	var kinds, decisions []string
	for _, tally := range e.Index.Tallies {
		kinds = append(kinds, tally.Kind)
		if tally.Decision != "" {
			decisions = append(decisions, tally.Decision)
		}
	}
	slices.Sort(kinds)
	slices.Sort(decisions)
	return req.tab(e, "timeline", map[string]any{
		"Rows": rows, "Pager": req.pager(total), "Kind": form.Get("kind"), "Decision": form.Get("decision"),
		"Kinds": slices.Compact(kinds), "Decisions": slices.Compact(decisions),
	})
}

func (e *evidence) position(typed string) (int, error) {
	at, err := strconv.Atoi(typed)
	if err != nil || at < 0 || at >= e.Index.Len() {
		return 0, refuse(http.StatusNotFound, "There is no such hop", "This bundle's hops are numbered from 0 to %s.", view.Count(e.Index.Len()-1))
	}
	return at, nil
}

func (req *request) hop(e *evidence) (at int, hop *record.Hop, err error) {
	if at, err = e.position(req.r.PathValue("hop")); err == nil {
		err = e.Index.Read([]int{at}, func(_ int, read *record.Hop) { hop = read })
	}
	return at, hop, err
}

// A piece is one content of a hop. With neither Text nor Image, it is a download or Absent says why not.
type piece struct {
	record.Commitment
	Size         uint64
	Text, Absent string
	Cut, Image   bool
}

func (req *request) showHop(e *evidence) error {
	at, hop, err := req.hop(e)
	if err != nil {
		return err
	}
	blobs := blobs{path: e.path()}
	defer blobs.close()
	var pieces []piece
	for _, c := range hop.Body.Content {
		p, err := e.newPiece(&blobs, hop, c.Name)
		if err != nil {
			return err
		}
		pieces = append(pieces, p)
	}
	family, err := e.rows(e.Index.Family(at, pageSize))
	if err != nil {
		return err
	}
	decision, held := hop.Body.Decision, e.HeldBack(hop.Body.Kind, hop.Body.Ref)
	if held != "" {
		decision = report.HeldBack
	}
	return req.tab(e, "hop", map[string]any{
		"Decision": decision, "HeldBack": held,
		"At": at, "Hop": hop, "Pieces": pieces, "Family": family, "Hash": record.LeafHash(hop.RawLeaf),
		"Last": at+1 == e.Index.Len(), "Page": at/pageSize + 1,
	})
}

func (e *evidence) newPiece(blobs *blobs, hop *record.Hop, name string) (piece, error) {
	hash, opening, _ := hop.Find(name)
	p := piece{Commitment: record.Commitment{Name: name, Hash: hash}, Size: opening.Size}
	if opening.Form == record.Withheld {
		p.Absent = e.whyAbsent(p.Commitment)
		return p, nil
	}
	content, err := blobs.open(hash, opening)
	if err != nil {
		return p, err
	}
	defer content.Close()
	head, err := io.ReadAll(io.LimitReader(content, int64(min(maxShown, maxShownInAll/len(hop.Openings)))))
	p.Cut, p.Image = uint64(len(head)) < p.Size, imageType(head) != ""
	if p.Image || !utf8.Valid(head) && !strings.HasPrefix(http.DetectContentType(head), "text/") {
		return p, err
	}
	// Indenting changes no token, and deep nesting cannot make it much longer.
	if value := jsontext.Value(bytes.Clone(head)); bytes.Count(head, []byte("["))+bytes.Count(head, []byte("{")) < 200 &&
		value.Indent(jsontext.WithIndent("  ")) == nil {
		head = value
	}
	p.Text = string(head)
	return p, err
}

func (e *evidence) whyAbsent(c record.Commitment) string {
	switch {
	case c.Hidden():
		return "This value is hidden, as a secret or by the frozen policy. Only its commitment is exported."
	case e.Verification != nil && e.Verification.Check("disclosure").Status == verifier.Fail:
		return "It was left out of this bundle, or what stands in its place does not match the commitment."
	}
	return "Whoever exported this bundle left it out. Its commitment stays, so it can be disclosed and checked later."
}

// imageType names the formats that a browser draws and that can hold no script.
func imageType(head []byte) string {
	if kind := http.DetectContentType(head); slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return kind
	}
	return ""
}

// blobs opens a bundle when its first blob is wanted.
type blobs struct {
	path   string
	reader *bundle.Reader
}

func (b *blobs) open(commitment record.Hash, opening record.Opening) (_ io.ReadCloser, err error) {
	if opening.Form == record.Inline {
		return io.NopCloser(bytes.NewReader(opening.Data)), nil
	}
	if b.reader == nil {
		b.reader, err = bundle.Open(b.path)
		if err != nil {
			return nil, err
		}
	}
	return b.reader.Blob(commitment)
}

func (b *blobs) close() {
	if b.reader != nil {
		b.reader.Close()
	}
}

func (req *request) downloadContent(e *evidence) error {
	at, hop, err := req.hop(e)
	if err != nil {
		return err
	}
	name := req.r.PathValue("name")
	hash, opening, _ := hop.Find(name)
	if opening.Form == record.Withheld {
		return refuse(http.StatusNotFound, "That content is not in the bundle", "The hop's page says why.")
	}
	blobs := blobs{path: e.path()}
	defer blobs.close()
	content, err := blobs.open(hash, opening)
	if err != nil {
		return err
	}
	defer content.Close()
	head, err := io.ReadAll(io.LimitReader(content, 512))
	if err != nil {
		return err
	}
	var artifact agentrules.Artifact
	if name == agentrules.ContentFile && hop.Decode(agentrules.ContentArtifact, &artifact) == nil {
		req.attach(artifact.Name)
	} else {
		req.attach(fmt.Sprintf("hop-%d-%s", at, name))
	}
	if kind := imageType(head); kind != "" {
		req.w.Header().Set("Content-Type", kind)
	}
	req.w.Header().Set("Content-Length", strconv.FormatUint(opening.Size, 10))
	io.Copy(req.w, io.MultiReader(bytes.NewReader(head), content))
	return nil
}

type artifactRow struct {
	At int
	agentrules.Artifact
	File piece
}

func (e *evidence) artifacts(skip int) (rows []artifactRow, total int, err error) {
	positions, total := e.Index.Select(agentrules.KindArtifact, "", skip, pageSize)
	blobs := blobs{path: e.path()}
	defer blobs.close()
	err = e.Index.Read(positions, func(at int, hop *record.Hop) {
		row, name := artifactRow{At: at}, agentrules.ContentFile
		if hop.Decode(agentrules.ContentArtifact, &row.Artifact) != nil {
			row.Name = "(name withheld)"
		}
		if _, _, hidden := hop.Find(agentrules.HiddenFile); hidden {
			name = agentrules.HiddenFile
		}
		var err error
		row.File, err = e.newPiece(&blobs, hop, name)
		if err != nil {
			row.File.Absent = err.Error()
		}
		rows = append(rows, row)
	})
	return rows, total, err
}

func (req *request) artifacts(e *evidence) error {
	rows, total, err := e.artifacts(req.skipped())
	if err != nil {
		return err
	}
	return req.tab(e, "artifacts", map[string]any{"Rows": rows, "Pager": req.pager(total)})
}
