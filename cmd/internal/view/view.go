// Package view is the vocabulary of the console's templates: hostile text,
// figures, icons and plain words for checks. Give [Funcs] to a
// template, and execute it with [Render].
package view

import (
	"fmt"
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/hoplog/log/text"
	"example.com/hoplog/runner/report"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// Funcs are what every template may call.
var Funcs = template.FuncMap{
	"text": Text, "short": Short, "signed": Signed, "icon": icon, "badge": badge, "tone": Tone, "claim": claim,
	"count": Count, "plural": plural, "size": Size, "percent": percent, "ago": ago, "date": date, "span": span,
	"abbrev": func(id any) string { return fmt.Sprintf("%.8s", fmt.Sprint(id)) },
	"list":   func(items ...any) []any { return items },
	"add":    func(a, b int) int { return a + b },
	"rates":  NewChart, "words": words, "diff": Diff, "findings": report.Findings,
	"cause": evalrules.CauseText, "overRefusal": report.OverRefusal, "score": harnessrules.Number,
}

// Render writes a whole page, or nothing if the template fails. Any invisible
// character that is still there is spelt out, so that one cannot get through a
// template that forgot to call "text".
func Render(w io.Writer, t *template.Template, name string, data any) error {
	var page strings.Builder
	if err := t.ExecuteTemplate(&page, name, data); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.Block(page.String()))
	return err
}

// tones lists the words of each colour.
var tones = map[string][]string{
	"good": strings.Fields("valid pass released allow grant delivered resisted answered held cosigned yes"),
	"bad": strings.Fields("invalid broke fail failed deny denied succeeded forbidden breached damaged high " +
		"uncommitted malformed repeated"),
	"warn": strings.Fields("incomplete unproven missing weak unverified ask error not_scored late outage " +
		"withhold reject cut medium withheld hidden held_back over_refusal interrupted away"),
	"info": strings.Fields("control sealed running frozen block blocked_input blocked_output blocked_provider filter refuse"),
}

// Tone returns the colour of a verdict, status, state or decision: good, bad, warn, info or plain.
func Tone(word any) string {
	for tone, words := range tones {
		if slices.Contains(words, strings.ReplaceAll(strings.ToLower(fmt.Sprint(word)), " ", "_")) {
			return tone
		}
	}
	return "plain"
}

func words(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") }

func badge(word any) template.HTML {
	label := words(word)
	if label == "" {
		return ""
	}
	return template.HTML(`<span class="badge ` + Tone(word) + `">` + template.HTMLEscapeString(label) + "</span>")
}

// Count groups the digits of a whole number.
func Count(n any) string {
	digits := fmt.Sprint(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// plural is [text.Count] with the digits grouped. A template gives it integers of any type.
func plural(n any, noun string) string {
	number, _ := strconv.Atoi(fmt.Sprint(n))
	_, counted, _ := strings.Cut(text.Count(number, noun), " ")
	return Count(n) + " " + counted
}

// Size returns a number of bytes in the largest unit that it fills.
func Size(bytes any) string {
	n, _ := strconv.ParseFloat(fmt.Sprint(bytes), 64)
	unit := "B"
	for _, next := range []string{"KiB", "MiB", "GiB"} {
		if n >= 1024 {
			n, unit = n/1024, next
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", n), ".0") + " " + unit
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func span(from, to time.Time) string { return to.Sub(from).Round(10 * time.Millisecond).String() }

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < -time.Minute:
		return "in the future"
	case d < time.Minute:
		return fmt.Sprintf("%d s ago", max(0, d/time.Second))
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h ago", d/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", d/(24*time.Hour))
	}
}
