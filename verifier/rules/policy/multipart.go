package policy

import (
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"

	"example.com/hoplog/log/text"
)

// multipartFields splits the body itself because hiding a value needs its
// offset, which package mime/multipart does not give.
func multipartFields(body, boundary string) []field {
	var fields []field
	separator := "\r\n--" + boundary
	at := -len("\r\n")
	for part := range strings.SplitSeq("\r\n"+body, separator) {
		head, value, _ := strings.Cut(part, "\r\n\r\n")
		for line := range strings.SplitSeq(head, "\r\n") {
			if name, rest, _ := strings.Cut(line, ":"); text.EqualFold(name, "Content-Disposition") {
				_, params, _ := mime.ParseMediaType(rest)
				end := at + len(part)
				fields = append(fields, field{params["name"], value, end - len(value), end})
				break
			}
		}
		at += len(part) + len(separator)
	}
	return fields
}

// checkMultipart refuses a multipart form that is not in the one spelling that
// all servers read alike. They differ on bare line feeds, on what follows the
// closing boundary, on repeated headers and on transfer encodings.
func checkMultipart(header map[string][]string, body []byte) error {
	for _, contentType := range HeaderValues(header, "Content-Type") {
		if !strings.Contains(text.Lower(contentType), "multipart/form-data") {
			continue
		}
		media, params, err := mime.ParseMediaType(contentType)
		switch {
		case err == nil && media != "multipart/form-data":
		case err != nil || params["boundary"] == "" || strings.Contains(text.Lower(contentType), "boundary*"):
			err = errors.New("it has no one boundary")
		default:
			err = checkParts(string(body), "--"+params["boundary"])
		}
		if err != nil {
			return fmt.Errorf("the multipart form is ambiguous: %w", err)
		}
	}
	return nil
}

func checkParts(body, delimiter string) error {
	if strings.Count(body, delimiter) > maxFields {
		return fmt.Errorf("it has over %d fields", maxFields)
	}
	pieces := strings.Split(body, delimiter)
	last := len(pieces) - 1
	if strings.Trim(pieces[0], "\r\n") != "" || strings.HasSuffix(strings.TrimSuffix(pieces[0], "\r\n"), "\r") ||
		pieces[0] != "" && !strings.HasSuffix(pieces[0], "\r\n") {
		return errors.New("something comes before its first boundary")
	}
	if last == 0 || strings.TrimRight(pieces[last], "\r\n") != "--" {
		return errors.New("it does not end with its closing boundary")
	}
	for _, piece := range pieces[1:last] {
		part, starts := strings.CutPrefix(piece, "\r\n")
		part, ends := strings.CutSuffix(part, "\r\n")
		head, _, parted := strings.Cut(part, "\r\n\r\n")
		if !starts || !ends || !parted {
			return errors.New("a boundary is not on a line of its own, between CRLFs")
		}
		if err := checkPartHeader(head); err != nil {
			return err
		}
	}
	return nil
}

func checkPartHeader(head string) error {
	names := 0
	for line := range strings.SplitSeq(head, "\r\n") {
		name, value, ok := strings.Cut(line, ":")
		if !ok || strings.ContainsAny(line, "\r\n") || strings.ContainsAny(name, " \t") {
			return errors.New("a part's header is folded, or has a bare line end")
		}
		switch text.Lower(name) {
		case "content-disposition":
			names++
			kind, params, err := mime.ParseMediaType(value)
			encoded := strings.Contains(strings.ReplaceAll(text.Lower(value), "filename*", ""), "name*")
			if err != nil || kind != "form-data" || params["name"] == "" || encoded {
				return errors.New("a part has no one name")
			}
		case "content-transfer-encoding":
			if !slices.Contains([]string{"binary", "8bit", "7bit"}, text.Lower(strings.TrimSpace(value))) {
				return errors.New("a part has a transfer encoding")
			}
		}
	}
	if names != 1 {
		return errors.New("a part has no one name")
	}
	return nil
}
