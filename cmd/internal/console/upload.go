package console

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"slices"
	"strings"

	"example.com/hoplog/cmd/internal/view"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/runner/report"
)

const (
	uploadPrefix = "upload-"
	// maxBundle bounds an uploaded bundle, in bytes.
	maxBundle = 1 << 30
	// maxParts bounds the fields and files of one form.
	maxParts = 16
)

func (req *request) uploadForm() error {
	uploads := req.cache.list(true)
	slices.Reverse(uploads)
	return req.page("upload", "Verify a bundle", map[string]any{
		"Uploads": uploads, "MaxBundle": maxBundle, "MaxTrust": trust.MaxFileSize, "Kept": cacheSize,
	})
}

// eachPart visits the rest of a form with files, whose whole body has at most limit bytes of them.
func (req *request) eachPart(limit int64, visit func(*multipart.Part) error) error {
	if req.parts == nil {
		return refuse(http.StatusBadRequest, "The form holds no file", "Send it as multipart/form-data.")
	} else if req.r.ContentLength > limit+maxForm {
		return tooLarge("The upload", limit)
	}
	for range maxParts {
		part, err := req.parts.NextPart()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return refuse(http.StatusBadRequest, "The upload was cut short", "Nothing was kept. Try again.")
		}
		if err := visit(part); err != nil {
			return err
		}
	}
	return refuse(http.StatusBadRequest, "The form has too many fields", "It may have %d.", maxParts)
}

func tooLarge(what string, limit int64) error {
	return refuse(http.StatusRequestEntityTooLarge, what+" is too large",
		"The console takes at most %s. The command line takes larger bundles and packs.", view.Size(limit))
}

func copyPart(w io.Writer, part io.Reader, what string, limit int64) error {
	n, err := io.Copy(w, io.LimitReader(part, limit+1))
	if n > limit {
		return tooLarge(what, limit)
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return refuse(http.StatusBadRequest, "The upload was cut short", "Nothing was kept. Try again.")
	}
	return err
}

func readPart(part io.Reader, what string, limit int64) ([]byte, error) {
	var data bytes.Buffer
	err := copyPart(&data, part, what, limit)
	return data.Bytes(), err
}

func (req *request) upload() error {
	// This home's pins say nothing of a stranger's log, so they leave its bundle unverified.
	e, err := req.cache.newEvidence(uploadPrefix+strings.ToLower(rand.Text()), "", report.Options{Trust: req.Recorder.Trust, IfPinned: true})
	if err != nil {
		return err
	}
	e.Uploaded = true
	err = req.eachPart(maxBundle+trust.MaxFileSize, e.receive)
	if err == nil && e.FileName == "" {
		err = refuse(http.StatusBadRequest, "No bundle was chosen", "Choose a .hoplog file, as hoplog export writes it.")
	}
	if err == nil {
		err = req.examine(e, nil)
	}
	if err != nil {
		os.RemoveAll(e.dir)
		return err
	}
	return req.seeOther("/audit/" + e.Key)
}

func (e *evidence) receive(part *multipart.Part) error {
	switch name := part.FormName(); {
	case name == "withheld":
		e.options.AllowWithheld = true
	case name == "bundle" && part.FileName() != "":
		e.FileName = safeName(part.FileName())
		return writeFile(e.path(), func(w io.Writer) error { return copyPart(w, part, "The bundle", maxBundle) })
	case name == "trust" && part.FileName() != "":
		text, err := readPart(part, "The trust file", trust.MaxFileSize)
		if err != nil {
			return err
		}
		e.options.IfPinned = false
		e.options.Trust, err = trust.Parse(safeName(part.FileName()), text)
		if err != nil {
			return refuse(http.StatusBadRequest, "The trust file cannot be read", "%req. Ask the log's operator for the output of hoplog trust.", err)
		}
	}
	return nil
}
