package trust

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"example.com/hoplog/log/text"
)

const (
	// MaxFileSize bounds a trust file, in bytes.
	MaxFileSize = 1 << 20
	// MaxEntries bounds each of the logs, the witnesses and the groups of a trust file.
	MaxEntries = 256
)

// Parse reads a trust file. It allows what editors add: a byte order mark,
// CRLF, and no final newline. Its errors start with filename and the line.
func Parse(filename string, data []byte) (*Policy, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: a trust file has at most %d bytes: is this the right file?",
			filename, MaxFileSize)
	}
	data, err := io.ReadAll(text.NewReader(bytes.NewReader(data)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w: save it as UTF-8", filename, err)
	}
	p := parser{
		Policy:  &Policy{keys: map[keyRef]*pinnedKey{}},
		defined: map[string]int{},
		listed:  map[string]int{},
	}
	for line := range strings.Lines(string(data)) {
		p.line++
		if err := p.read(strings.TrimRight(line, "\r\n")); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", filename, p.line, err)
		}
	}
	switch {
	case len(p.Logs) == 0:
		return nil, fmt.Errorf(`%s: it pins no log: add the line "log KEY", which hoplog trust prints`, filename)
	case p.Quorum == "":
		return nil, fmt.Errorf(`%s: it has no quorum: end it with "quorum NAME", or "quorum none" for no witness`, filename)
	}
	return p.Policy, nil
}

type parser struct {
	*Policy
	line    int
	defined map[string]int // the line that defines each name
	listed  map[string]int // the line that lists each name as a member
}

func (p *parser) read(line string) (err error) {
	if i := strings.IndexFunc(line, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }); i >= 0 {
		return fmt.Errorf("it has the control character %q: save it as plain UTF-8 text with LF or CRLF line ends", line[i])
	}
	fields := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	switch {
	case len(fields) == 0 || fields[0][0] == '#':
	case slices.ContainsFunc(fields, func(f string) bool { return f == "#" }):
		err = errors.New("a comment needs a line of its own")
	case fields[0] == "log":
		err = p.log(fields[1:])
	case fields[0] == "witness":
		err = p.witness(fields[1:])
		if err == nil {
			line = strings.Replace(line, fields[2], p.Witnesses[len(p.Witnesses)-1].VKey, 1)
		}
	case fields[0] == "group":
		err = p.group(fields[1:])
	case fields[0] == "quorum":
		err = p.quorum(fields[1:])
	case strings.Contains(fields[0], "+"):
		// Not quoted, since it may be a private key.
		err = errors.New(`a key alone is not a trust file: write "log PUBLIC-KEY", then "quorum none"`)
	default:
		err = fmt.Errorf("a line starts with log, witness, group or quorum, in lower case, or with #, not %+.24q", fields[0])
	}
	if err == nil && max(len(p.Logs), len(p.Witnesses), len(p.Groups)) > MaxEntries {
		err = fmt.Errorf("a trust file has at most %d each of logs, witnesses and groups", MaxEntries)
	}
	p.text = append(append(p.text, line...), '\n')
	return err
}

func (p *parser) log(args []string) error {
	if len(args) < 1 || len(args) > 2 {
		return errors.New(`write "log KEY" or "log KEY URL"`)
	}
	key, err := parseLogKey(args[0])
	if err != nil {
		return err
	}
	p.Logs = append(p.Logs, Log{Origin: key.Name(), VKey: key.vkey, URL: strings.Join(args[1:], "")})
	return p.pin(key)
}

func (p *parser) witness(args []string) error {
	if len(args) < 2 || len(args) > 3 || strings.Count(args[0], "+") >= 2 {
		return errors.New(`write "witness NAME KEY" or "witness NAME KEY URL", with a NAME of your choice`)
	}
	key, err := parseWitnessKey(args[1])
	if err != nil {
		return err
	}
	key.witness = args[0]
	if err := p.define(args[0]); err != nil {
		return err
	}
	p.Witnesses = append(p.Witnesses, Witness{args[0], key.Name(), key.vkey, strings.Join(args[2:], "")})
	return p.pin(key)
}

func (p *parser) group(args []string) error {
	if len(args) < 3 {
		return errors.New(`write "group NAME THRESHOLD MEMBER...", where THRESHOLD is any, all or a number`)
	}
	g := Group{Name: args[0], Members: args[2:]}
	switch args[1] {
	case "any":
		g.Threshold = 1
	case "all":
		g.Threshold = len(g.Members)
	default:
		n, err := strconv.ParseUint(args[1], 10, 16)
		g.Threshold = int(n)
		if err != nil || n < 1 || g.Threshold > len(g.Members) {
			return fmt.Errorf("the threshold %.24q must be any, all or a number from 1 to %d", args[1], len(g.Members))
		}
	}
	for _, member := range g.Members {
		if err := p.known(member); err != nil {
			return err
		}
		if line := p.listed[member]; line != 0 {
			return fmt.Errorf("%q is already a member on line %d, and would count twice: list it once", member, line)
		}
		p.listed[member] = p.line
	}
	p.Groups = append(p.Groups, g)
	return p.define(g.Name)
}

func (p *parser) quorum(args []string) error {
	switch {
	case p.Quorum != "":
		return errors.New("this is a second quorum line: keep one")
	case len(args) != 1:
		return errors.New(`write "quorum NAME" for one witness or group, or "quorum none"`)
	}
	p.Quorum = args[0]
	if p.Quorum == None {
		return nil
	}
	return p.known(p.Quorum)
}

func (p *parser) define(name string) error {
	if name == None {
		return errors.New(`the name "none" is reserved: choose another`)
	}
	if line := p.defined[name]; line != 0 {
		return fmt.Errorf("the name %q is taken on line %d: choose another", name, line)
	}
	p.defined[name] = p.line
	return nil
}

func (p *parser) known(name string) error {
	if p.defined[name] == 0 {
		return fmt.Errorf("no earlier line defines a witness or group named %+.64q: define it first", name)
	}
	return nil
}

// pin refuses a key that is there in any role: a log must not be its own witness.
func (p *parser) pin(key *pinnedKey) error {
	for ref, other := range p.keys {
		if other.public == key.public || ref == key.ref() {
			return fmt.Errorf("line %d has the same key, and one signer would count twice: remove one", other.line)
		}
	}
	key.line = p.line
	p.keys[key.ref()] = key
	return nil
}
