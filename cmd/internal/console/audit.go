package console

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

// verdictWait is how long a page waits for a verdict before it shows the progress instead.
const verdictWait = 2 * time.Second

// audited makes a page of the bundle that the path names.
func audited(page func(*request, *evidence) error) func(*request) error {
	return func(req *request) error {
		e, err := req.evidenceOf(req.r.Context(), req.r.PathValue("key"))
		if run, ok := errors.AsType[*noBundleError](err); ok && run.Controlled {
			return req.seeOther("/evaluations/" + run.Run.String() + "?as=" + string(run.Role))
		} else if ok {
			return req.page("unended", run.Subject, run)
		} else if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(req.r.Context(), verdictWait)
		defer cancel()
		if err := req.await(ctx, e); err == errPending {
			return req.page("verifying", "Verifying", e)
		} else if err != nil {
			return err
		}
		return page(req, e)
	}
}

// awaited is [audited] for a download or a change, which waits however long it takes.
func awaited(page func(*request, *evidence) error) func(*request) error {
	return func(req *request) error {
		e, err := req.verified(req.r.PathValue("key"))
		if err != nil {
			return err
		}
		return page(req, e)
	}
}

func (req *request) verified(key string) (*evidence, error) {
	e, err := req.evidenceOf(req.r.Context(), key)
	if run, ok := errors.AsType[*noBundleError](err); ok && record.Ended(run.State) {
		return nil, refuse(http.StatusForbidden, "This run is not released", "Until it is, only its reviewer sees any of it.")
	} else if ok {
		return nil, refuse(http.StatusConflict, "The run has not ended", "It has a bundle once it is sealed or has failed.")
	} else if err != nil {
		return nil, err
	}
	return e, req.await(req.r.Context(), e)
}

var errPending = errors.New("the bundle is still being verified")

func (req *request) await(ctx context.Context, e *evidence) error {
	select {
	case <-e.ready:
	case <-ctx.Done():
		return errPending
	}
	if e.err == nil {
		return nil
	}
	// The next request tries again: the log or a witness may be back by then.
	req.cache.remove(e)
	if _, ok := errors.AsType[*refusal](e.err); ok {
		return e.err
	}
	return refuse(http.StatusUnprocessableEntity, "The bundle could not be checked", "%v", e.err)
}

// An auditPage is one tab of the audit view. The tab's own data is in Tab.
type auditPage struct {
	*evidence
	Current string
	Tabs    []tabLink
	Tab     any
}

type tabLink struct {
	Name, Path string
	Count      int
}

// tab answers with templates/NAME.html, as the tab that the path names.
func (req *request) tab(e *evidence, name string, data any) error {
	page := auditPage{evidence: e, Tab: data, Tabs: []tabLink{{Name: "Verdict"}}}
	if resultsPage(e) != nil {
		page.Tabs = append(page.Tabs, tabLink{"Results", "/results", 0})
	}
	if e.Conversation != nil && resultsPage(e) == nil {
		page.Tabs = append(page.Tabs, tabLink{"Conversation", "/conversation", 0})
	}
	if e.Index.Len() > 0 {
		page.Tabs = append(page.Tabs, tabLink{"Timeline", "/timeline", int(e.Hops)}, tabLink{"Graph", "/graph", 0},
			tabLink{"Artifacts", "/artifacts", e.Index.Count(agentrules.KindArtifact)},
			tabLink{"Compare", "/compare", 0}, tabLink{"Tamper with a copy", "/tamper", 0})
	}
	if path := strings.Split(req.r.URL.Path, "/"); len(path) > 3 {
		page.Current = "/" + path[3]
	}
	return req.page(name, e.Title(), page)
}

// Title returns what to call the bundle.
func (e *evidence) Title() string {
	if e.Subject == "" {
		return e.FileName
	}
	return e.Subject
}

func (req *request) overview(e *evidence) error {
	data := map[string]any{"View": newVerdictView(e.Report, e.FileName)}
	if !e.Uploaded {
		attempts, err := req.runs.Search(Query{Subject: e.Subject})
		if err != nil {
			return err
		}
		data["Attempts"] = attempts.Matched
	}
	return req.tab(e, "overview", data)
}

func (req *request) results(e *evidence) error {
	if page := resultsPage(e); page != nil {
		return page(req, e)
	}
	return errNoPage
}

func (req *request) evaluationResults(e *evidence) error {
	outcome, words := evalrules.Outcome(req.r.URL.Query().Get("outcome")), req.r.URL.Query().Get("q")
	var chosen []*evalrules.Case
	var outcomes []evalrules.Outcome
	for i := range e.Cases {
		c := &e.Cases[i]
		if !slices.Contains(outcomes, c.Outcome) {
			outcomes = append(outcomes, c.Outcome)
		}
		if (outcome == "" || c.Outcome == outcome) &&
			(words == "" || strings.Contains(strings.ToLower(c.ID+"\n"+c.Category+"\n"+c.Prompt), strings.ToLower(words))) {
			chosen = append(chosen, c)
		}
	}
	slices.Sort(outcomes)
	cases, pager := onePage(req, chosen)
	return req.tab(e, "results", map[string]any{"Cases": cases, "Pager": pager, "Outcome": outcome, "Outcomes": outcomes, "Words": words})
}

// attach makes the answer a download, which a browser never renders.
func (req *request) attach(name string) {
	req.w.Header().Set("Content-Type", "application/octet-stream")
	req.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": safeName(name)}))
}

// safeName keeps of a file's name only what no shell or file manager reads specially.
func safeName(name string) string {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	name = strings.TrimLeft(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name[max(0, len(name)-100):]), ".-")
	if name == "" {
		return "unnamed"
	}
	return name
}

func (req *request) downloadBundle(e *evidence) error {
	f, err := os.Open(e.path())
	if err != nil {
		return err
	}
	defer f.Close()
	req.attach(e.FileName)
	http.ServeContent(req.w, req.r, "", time.Time{}, f)
	return nil
}

func (req *request) downloadReport(e *evidence) error {
	page, _, err := renderReport(e.path(), e.FileName, e.options)
	if err != nil {
		return err
	}
	req.attach(strings.TrimSuffix(e.FileName, ".hoplog") + ".html")
	req.w.Write(page)
	return nil
}
