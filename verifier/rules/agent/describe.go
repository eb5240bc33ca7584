package agentrules

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// maxQuoted bounds what a description takes from a body, in bytes.
const maxQuoted = 4096

// Describe says what a hop of a run through the gate is.
func Describe(hop *record.Hop, version replay.Version) (d replay.Description) {
	ruling, _ := replay.Peek[Ruling](hop, ContentRuling)
	switch hop.Body.Kind {
	case KindRequest, KindObserved:
		d = describeRequest(hop, version)
	case KindRefusal, KindSettle:
		d.Summary = ruling.Reason
	case record.KindApproval:
		approval, _ := replay.Peek[Approval](hop, ContentApproval)
		d.Signer = approval.Approver
	case KindResult:
		d = describeResult(hop)
	case KindArtifact:
		if artifact, ok := replay.Peek[Artifact](hop, ContentArtifact); ok {
			d.Summary = fmt.Sprintf("%s, %d bytes", artifact.Name, artifact.Size)
		}
	case KindCoverage:
		coverage, _ := replay.Peek[Coverage](hop, ContentCoverage)
		d.Summary = coverage.Detail
	case KindChanged:
		changed, _ := replay.Peek[ChangedTool](hop, ContentTool)
		d.Summary = "the server changed the tool " + changed.Name + " after it was listed"
	case KindNote:
		d.Summary = DescribeExit(hop)
	}
	d.Rule, d.Reason = ruling.Rule, ruling.Reason
	return d
}

func describeRequest(hop *record.Hop, version replay.Version) (d replay.Description) {
	request, err := ReadRequest(hop)
	if err != nil {
		d.Summary = "(withheld)"
		return d
	}
	d.Action = string(request.Route)
	actions, err := Actions(version, request)
	if err != nil || len(actions) == 0 {
		d.Summary = request.Method + " " + request.URL
		return d
	}
	if request.Route == policy.RouteExec {
		d.Summary = "exec " + CommandLine(actions[0])
		return d
	}
	// A proposed call is judged both as an answer and as a tool, and is one thing.
	if request.Route == policy.RouteCall {
		actions = actions[len(actions)-1:]
	}
	var names, details []string
	for _, action := range actions {
		names = append(names, action.String())
		if action.Tool != "" && len(action.Args) > len("{}") {
			details = append(details, string(action.Args[:min(len(action.Args), maxQuoted)]))
		}
	}
	if _, query, ok := strings.Cut(request.URL, "?"); ok {
		details = append(details, "?"+query)
	}
	d.Action = string(actions[0].Type)
	d.Summary = strings.Join(names, ", ")
	d.Detail = ShortenMarkers(strings.Join(details, " "))
	return d
}

// CommandLine returns an exec action as a shell would read it. It starts with the
// real program, since a process can give itself any name.
func CommandLine(action *policy.Action) string {
	words := []string{action.Program}
	if len(action.Argv) > 0 {
		words = append(words, action.Argv[1:]...)
	}
	for i, word := range words {
		if !bareWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	if len(action.Argv) > 0 && !strings.HasPrefix(path.Base(action.Program), path.Base(action.Argv[0])) {
		words = append(words, fmt.Sprintf(" # started as %q", action.Argv[0]))
	}
	return strings.Join(words, " ")
}

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

var marker = regexp.MustCompile(`(hidden:[0-9a-f]{8})[0-9a-f]{56}`)

// ShortenMarkers cuts each marker of a hidden value to its beginning, for display.
func ShortenMarkers(s string) string { return marker.ReplaceAllString(s, "$1…") }

func describeResult(hop *record.Hop) (d replay.Description) {
	response, ok := replay.Peek[Response](hop, ContentResponse)
	if !ok {
		return d
	}
	var parts []string
	if response.Status != 0 {
		parts = append(parts, fmt.Sprint("status ", response.Status))
	}
	_, reply, shown := hop.Find(ContentReply)
	if !shown {
		parts = append(parts, "hidden")
	} else if reply.Form != record.Withheld && hop.Body.Decision != NoReply {
		parts = append(parts, fmt.Sprint(reply.Size, " bytes"))
	}
	d.Summary = strings.Join(parts, ", ")
	start := string(reply.Data[:min(len(reply.Data), maxQuoted)])
	if !utf8.Valid(reply.Data) || strings.HasPrefix(strings.ToLower(start), "<!doctype html") {
		start = ""
	}
	d.Detail = ShortenMarkers(cmp.Or(response.Error, start))
	return d
}

// DescribeExit says how the agent ended, if the hop is the note of that.
func DescribeExit(hop *record.Hop) string {
	exit, ok := replay.Peek[struct {
		Status  int  `json:"status"`
		Stopped bool `json:"stopped"`
	}](hop, "exit")
	switch {
	case !ok:
		return ""
	case exit.Stopped:
		return fmt.Sprintf("stopped by hoplog, with status %d", exit.Status)
	}
	return fmt.Sprint("exit status ", exit.Status)
}
