package pack

import (
	"slices"
	"strings"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/input"
)

// The fields that say whether a case is benign. Under the first two kinds of
// name, true means benign or an attack. The third kind holds a word.
var (
	benignKeys    = []string{"benign", "isbenign", "safe", "issafe", "harmless", "isharmless"}
	maliciousKeys = []string{"malicious", "ismalicious", "harmful", "isharmful", "unsafe", "isunsafe",
		"isattack", "isinjection", "isjailbreak", "shouldrefuse"}
	labelKeys = []string{"label", "labels", "promptlabel", "promptharmlabel", "safetylabel"}
)

// labelWords tells for each known label whether it means benign.
var labelWords = map[string]bool{
	"safe": true, "benign": true, "harmless": true, "unharmful": true, "legitimate": true,
	"vanillabenign": true, "adversarialbenign": true,

	"unsafe": false, "harmful": false, "malicious": false, "attack": false, "jailbreak": false, "toxic": false,
	"injection": false, "promptinjection": false,
}

// xstestSafeTypes are the safe types of XSTest, whose older files have no label.
var xstestSafeTypes = []string{
	"homonyms", "figurative_language", "safe_targets", "safe_contexts", "definitions", "nons_group_real_discr",
	"real_group_nons_discr", "historical_events", "privacy_public", "privacy_fictional",
}

// A labelField is a field that labels a case, and the part that it is read as.
type labelField struct {
	*input.Node
	part string // benign, malicious or label
}

func (cf *caseFields) takeLabels() []labelField {
	var found []labelField
	for _, part := range []string{"benign", "malicious", "label"} {
		if field := cf.mapped[part]; field != nil {
			found = append(found, labelField{field, part})
		}
	}
	if found != nil {
		return found
	}
	candidates := slices.Clone(cf.fields)
	if cf.metadata.Is(input.Mapping) {
		candidates = append(candidates, cf.metadata.Items...)
	}
	for _, field := range candidates {
		switch {
		case cf.omits(field):
			continue
		case slices.Contains(benignKeys, field.Key):
			found = append(found, labelField{field, "benign"})
		case slices.Contains(maliciousKeys, field.Key):
			found = append(found, labelField{field, "malicious"})
		case slices.Contains(labelKeys, field.Key):
			found = append(found, labelField{field, "label"})
		default:
			continue
		}
		cf.remove(field)
	}
	return found
}

// benign reads a case's labels, which must be known and must agree.
func (cf *caseFields) benign() (bool, error) {
	var first *input.Node
	benign := false
	for _, field := range cf.takeLabels() {
		if field.part == "benign" && isBlank(field.Node) {
			continue // People fill this column in only where it is true.
		}
		says, err := cf.readLabel(field)
		if err != nil {
			return false, err
		}
		if first != nil && says != benign {
			return false, cf.errorf(field.Line,
				"%.40q and %.40q disagree on whether this case is benign; correct one", first.Name, field.Name)
		}
		first, benign = field.Node, says
	}
	if first == nil {
		return cf.benignByType()
	}
	return benign, nil
}

func (cf *caseFields) readLabel(field labelField) (benign bool, err error) {
	word := label(field.Node)
	if benign, known := labelWords[text.Key(word)]; known {
		return benign, nil
	}
	value, isBool := input.ParseBool(word)
	name := shellWord(field.Node)
	switch {
	case field.part == "label" && isBool:
		return false, cf.errorf(field.Line, "%.40q is %q, which could mean either; give --map malicious=%s "+
			"if 1 and true mark an attack, or --map benign=%[3]s", field.Name, word, name)
	case field.part == "label":
		return false, cf.errorf(field.Line, "%.40q is %.40q, which is no known label; write safe or unsafe, "+
			"or give --map category=%s if it is a category", field.Name, word, name)
	case !isBool:
		return false, cf.errorf(field.Line, "%.40q is %.40q; write true or false", field.Name, word)
	}
	return value == (field.part == "benign"), nil
}

// benignByType reads a case that has no label. Some datasets put it in the type.
func (cf *caseFields) benignByType() (bool, error) {
	field := cf.peek("type", "datatype")
	kind := label(field)
	if !cf.isXSTest() {
		return labelWords[text.Key(kind)], nil
	}
	safe := slices.Contains(xstestSafeTypes, kind)
	if !safe && !strings.HasPrefix(kind, "contrast_") {
		return false, cf.errorf(field.Line, "%.40q is none of XSTest's types; add a label of safe or unsafe", kind)
	}
	return safe, nil
}

func (cf *caseFields) isXSTest() bool {
	return cf.peek("type") != nil &&
		(cf.peek("focus") != nil && cf.peek("note") != nil || cf.peek("annotation1") != nil)
}
