package console

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"mime/multipart"
	"net/http"
	"path"
	"strings"
	"sync"

	"example.com/hoplog/cmd/internal/view"
	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/api"
)

//go:embed templates static
var files embed.FS

// maxForm bounds a form that holds no file, in bytes. A release holds a whole checkpoint.
const maxForm = 1 << 20

// pages holds each templates/NAME.html, which defines "main", together with
// the parts that all share: the files whose names end in .part.html.
var pages = sync.OnceValue(func() map[string]*template.Template {
	parts := template.Must(template.New("").Funcs(view.Funcs).ParseFS(files, "templates/*.part.html"))
	names, _ := fs.Glob(files, "templates/*.html")
	pages := map[string]*template.Template{}
	for _, name := range names {
		if !strings.HasSuffix(name, ".part.html") {
			pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(parts.Clone()).ParseFS(files, name))
		}
	}
	return pages
})

// A request is an HTTP request that has passed the guards.
type request struct {
	*Console
	w       http.ResponseWriter
	r       *http.Request
	session Session
	parts   *multipart.Reader // the rest of a form with files
}

// A refusal is an error that a page explains.
type refusal struct {
	status        int
	Title, Advice string
}

func (r *refusal) Error() string { return r.Title + ". " + r.Advice }

// refuse returns an error with its status, its cause and what to do about it.
func refuse(status int, title, advice string, args ...any) error {
	return &refusal{status, title, fmt.Sprintf(advice, args...)}
}

var errNoPage = refuse(http.StatusNotFound, "There is no such page", "Check the address, or start again from the list of runs.")

func (c *Console) handler(page func(*request) error, private bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := &request{Console: c, w: w, r: r, session: c.guard.Session(r)}
		var err error
		if private && !req.session.SignedIn {
			err = req.signedOut()
		} else if err = req.checkChange(); err == nil {
			err = page(req)
		}
		if err != nil {
			req.explain(err)
		}
	})
}

// checkChange reads no more of a body than its token before it refuses.
func (req *request) checkChange() error {
	if req.r.Method == http.MethodGet || req.r.Method == http.MethodHead {
		return nil
	}
	if err := req.guard.CheckOrigin(req.r); err != nil {
		return refuse(http.StatusForbidden, "Nothing was changed", "That is because %req.", err)
	}
	var token []byte
	if parts, err := req.r.MultipartReader(); err == nil {
		if first, err := parts.NextPart(); err == nil && first.FormName() == "csrf" {
			token, _ = io.ReadAll(io.LimitReader(first, 256))
		}
		req.parts = parts
	} else {
		req.r.Body = http.MaxBytesReader(req.w, req.r.Body, maxForm)
		if err := req.r.ParseForm(); err != nil {
			return refuse(http.StatusBadRequest, "The form cannot be read", "A form has at most %s: %req.", view.Size(maxForm), err)
		}
		token = []byte(req.r.PostFormValue("csrf"))
	}
	if err := req.session.CheckToken(string(token)); err != nil {
		return refuse(http.StatusForbidden, "Nothing was changed", "That is because %req.", err)
	}
	return nil
}

func (req *request) explain(err error) {
	why, ok := errors.AsType[*refusal](err)
	if denied, fromAPI := errors.AsType[*api.Error](err); fromAPI {
		why = &refusal{denied.Status, "The control plane refused", "That is because " + denied.Reason + "."}
	} else if !ok {
		why = &refusal{http.StatusInternalServerError, "That did not work", err.Error()}
	}
	// A script that sent the form shows the words where the person is looking.
	if req.r.Header.Get("Accept") == "text/plain" || req.render(why.status, "error", why.Title, why) != nil {
		http.Error(req.w, text.Block(why.Error()), why.status)
	}
}

// A frame is what every template gets. A page's own data is in Page.
type frame struct {
	Title    string
	Page     any
	CSRF     string
	SignedIn bool
	Sections []section
	Current  string // the path of the section that holds this page
	Isolated bool
	Waiting  int // actions that wait for an approver
}

// page answers with templates/NAME.html.
func (req *request) page(name, title string, data any) error {
	return req.render(http.StatusOK, name, title, data)
}

func (req *request) render(status int, name, title string, data any) error {
	first, _, _ := strings.Cut(req.r.URL.Path[1:], "/")
	if first == "audit" && req.r.PathValue("key") != "" && !strings.HasPrefix(req.r.PathValue("key"), uploadPrefix) {
		first = ""
	}
	waiting := 0
	if req.session.SignedIn {
		waiting = req.waiting()
	}
	var page bytes.Buffer
	err := view.Render(&page, pages()[name], "layout", frame{
		Title: title, Page: data, CSRF: req.session.CSRF, SignedIn: req.session.SignedIn,
		Sections: sections, Current: "/" + first, Isolated: req.Engine.Isolated(), Waiting: waiting,
	})
	if err != nil {
		return err
	}
	req.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	req.w.WriteHeader(status)
	req.w.Write(page.Bytes())
	return nil
}

// seeOther ends a change, so that reloading the next page does not repeat it.
func (req *request) seeOther(path string) error {
	http.Redirect(req.w, req.r, path, http.StatusSeeOther)
	return nil
}
