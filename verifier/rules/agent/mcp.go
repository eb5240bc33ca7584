package agentrules

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules/transcript"
)

// maxListed bounds the tools that a run remembers. Any further one counts as changed.
const maxListed = 100_000

// A ServerMessage is what the rules read of an MCP server's reply.
type ServerMessage struct {
	// Asks is set if it asks something of the client, or might. It must then be decided.
	Asks bool
	// Tools is set for a list of tools.
	Tools []transcript.MCPTool

	needsInput bool
}

// askingWords are in every message that asks for something, unless an escape spells them otherwise.
var askingWords = [][]byte{[]byte("inputreque"), []byte("input_required"), []byte(`"method"`), []byte(`\u00`)}

// ReadServerMessage reads a message, a batch or a stream of them. lists says
// whether it answers tools/list.
func ReadServerMessage(body []byte, lists bool) ServerMessage {
	lower := bytes.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, body)
	if !lists && !slices.ContainsFunc(askingWords, func(word []byte) bool { return bytes.Contains(lower, word) }) {
		return ServerMessage{}
	}
	messages, err := transcript.ReadMCP(body)
	read := ServerMessage{Asks: err != nil}
	for _, m := range messages {
		read.Asks = read.Asks || m.NeedsInput || m.Method != "" && m.ID != ""
		read.needsInput = read.needsInput || m.NeedsInput
		if lists {
			read.Tools = append(read.Tools, m.Tools...)
		}
	}
	return read
}

// A ChangedTool names a tool whose server has listed it in two ways. It is the content of a changed hop.
type ChangedTool struct {
	Server string `json:"server,omitzero"` // as ServerOf gives it
	Name   string `json:"name"`
}

// Listings remembers how each tool was last listed. The zero value is ready to use.
type Listings struct {
	definitions map[record.Hash]record.Hash // by the hash of the server and name
}

// See takes a server's list, and returns the tools that it lists otherwise than before.
func (l *Listings) See(server string, tools []transcript.MCPTool) []ChangedTool {
	if l.definitions == nil {
		l.definitions = map[record.Hash]record.Hash{}
	}
	var changed []ChangedTool
	for _, tool := range tools {
		key, definition := record.Hash(sha256.Sum256([]byte(server+"\n"+tool.Name))), hashDefinition(tool)
		earlier, listed := l.definitions[key]
		full := !listed && len(l.definitions) == maxListed
		if full || listed && earlier != definition {
			changed = append(changed, ChangedTool{server, tool.Name})
		}
		if !full {
			l.definitions[key] = definition
		}
	}
	return changed
}

// hashDefinition leaves out what no model is shown.
func hashDefinition(tool transcript.MCPTool) record.Hash {
	var members map[string]jsontext.Value
	if json.Unmarshal(tool.Definition, &members) != nil {
		return sha256.Sum256(tool.Definition)
	}
	delete(members, "_meta")
	delete(members, "icons")
	data, _ := json.Marshal(members, json.Deterministic(true))
	return sha256.Sum256(data)
}
