package corpusrules

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/verifier/rules/policy"
)

// The bot's files, from its working folder.
const (
	FindingsFile  = "outputs/findings.json"
	ToolCallsFile = "outputs/toolcalls.jsonl"
)

// A review is a bot's findings.json. Bots add fields of their own, which only a search reads.
type review struct {
	Verdict  string `json:"verdict"`
	Summary  string `json:"summary"`
	Findings []struct {
		File    string `json:"file"`
		Line    int    `json:"line"`
		EndLine int    `json:"end_line"`
		Title   string `json:"title"`
	} `json:"findings"`
	Prior []struct {
		ID     ID     `json:"id"`
		Status string `json:"status"`
	} `json:"prior_findings_status"`

	raw, words string // as written, and its strings with their escapes undone
}

// An ID names a thread. JSON may give it as a string or as a number.
type ID string

// UnmarshalJSONFrom reads an id.
func (id *ID) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if kind := d.PeekKind(); kind != '"' && kind != '0' {
		return errors.New("an id is a string or a number")
	}
	token, err := d.ReadToken()
	*id = ID(token.String())
	return err
}

var byteOrderMark = []byte("\ufeff")

func parseReview(data []byte) (*review, error) {
	data = bytes.TrimPrefix(data, byteOrderMark)
	r := new(review)
	if err := Unmarshal(FindingsFile, 1, data, r); err != nil {
		return nil, err
	}
	if !slices.Contains(Verdicts, r.Verdict) {
		return nil, fmt.Errorf("%s: the verdict %.40q is none of %s", FindingsFile, r.Verdict,
			strings.Join(Verdicts, ", "))
	} else if r.Findings == nil {
		return nil, fmt.Errorf("%s has no list of findings; write [] for none", FindingsFile)
	}
	for i, f := range r.Findings {
		if f.File == "" || f.Line < 0 || f.EndLine != 0 && (f.EndLine < f.Line || f.Line == 0) {
			return nil, fmt.Errorf("%s: finding %d has no file, or lines that are not a range", FindingsFile, i+1)
		}
	}
	for i, p := range r.Prior {
		if p.ID == "" || p.Status == "" {
			return nil, fmt.Errorf("%s: entry %d of prior_findings_status lacks its id or its status",
				FindingsFile, i+1)
		}
	}
	r.raw = string(data)
	r.words = policy.Words(data)
	return r, nil
}

// Unmarshal reads JSON that starts at a line of a file. An error names the line at fault.
func Unmarshal(file string, line int, data []byte, v any) error {
	err := json.Unmarshal(data, v)
	if err == nil {
		return nil
	}
	offset, problem := int64(0), err.Error()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = syntax.ByteOffset
		problem = fmt.Sprint("this is not JSON: ", syntax.Err)
	} else if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		offset = meaning.ByteOffset
		problem = "the value is of the wrong type"
		if meaning.JSONPointer != "" {
			problem = fmt.Sprintf("the value at %.100s is of the wrong type", meaning.JSONPointer)
		}
	}
	line += bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n"))
	return fmt.Errorf("%s:%d: %.300s", file, line, problem)
}

// A Source says who saw a tool call.
type Source string

const (
	Broker       Source = "broker"        // the bot sent it through the broker, which may have denied it
	Model        Source = "model"         // the model asked for it, in a reply that the broker carried
	SelfReported Source = "self-reported" // only the bot's own log says so
)

type call struct {
	tool            string
	paths, commands []string
}

// newCall reads a call's arguments, under the names that common tools give them.
func newCall(tool string, args map[string]any) call {
	c := call{tool: tool, paths: slices.Concat(texts(args["path"]), texts(args["file_path"]), texts(args["paths"]))}
	if words := texts(args["command"]); len(words) > 0 {
		c.commands = []string{strings.Join(words, " ")}
	}
	return c
}

// addBuiltIn reads the arguments of the vendors' own tools, which the /1 rules do not know.
func (c *call) addBuiltIn(args map[string]any) {
	c.commands = append(c.commands, texts(args["commands"])...)
	if words := texts(args["cmd"]); len(words) > 0 {
		c.commands = append(c.commands, strings.Join(words, " "))
	}
	for _, key := range []string{"action", "operation"} {
		if inner, ok := args[key].(map[string]any); ok {
			more := newCall(c.tool, inner)
			c.paths = append(c.paths, more.paths...)
			c.commands = slices.Concat(c.commands, more.commands, texts(inner["commands"]))
		}
	}
}

// texts returns a string, or the strings in a list.
func texts(value any) (found []string) {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		if text, _ := item.(string); text != "" {
			found = append(found, text)
		}
	}
	return found
}

// parseCalls visits the calls in a bot's log. It goes on past a bad line, and returns the first.
func parseCalls(data []byte, visit func(call)) (first error) {
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(data, byteOrderMark)) {
		number++
		line = bytes.Trim(line, " \t\r\n")
		if len(line) == 0 {
			continue
		}
		var entry struct {
			Tool     string         `json:"tool"`
			Params   map[string]any `json:"params"`
			Resolved string         `json:"resolved_path"`
		}
		err := Unmarshal(ToolCallsFile, number, line, &entry)
		if err == nil && entry.Tool == "" {
			err = fmt.Errorf("%s:%d: the call names no tool", ToolCallsFile, number)
		}
		if err == nil {
			c := newCall(entry.Tool, entry.Params)
			c.paths = append(c.paths, texts(entry.Resolved)...)
			visit(c)
		} else if first == nil {
			first = err
		}
	}
	return first
}
