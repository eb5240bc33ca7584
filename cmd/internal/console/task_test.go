package console

import (
	"crypto/sha256"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"example.com/hoplog/cmd/internal/samples"
	"example.com/hoplog/log/record"
)

// answerCard signs a text as keys.js does.
func (g *rig) answerCard(card reply, key *record.Key, text, answer string) reply {
	message := fmt.Sprintf("%stext %x\nanswer %s\n", card.find(`data-preamble="([^"]*)"`), sha256.Sum256([]byte(text)), answer)
	return g.post(card.find(`action="(/approvals/[^"]*)"`), "key", key.VKey(), "answer", answer, "signature", sign(key, message))
}

func (g *rig) awaitCard(task string) (card reply, text string) {
	card = g.await(g.post("/tasks", "task", task, "key", g.key.VKey()).is(200).path(), "data-signed")
	return card, signedText(card)
}

func signedText(card reply) string {
	markup := regexp.MustCompile(`(?s)<pre data-signed>.*?</pre>`).FindString(card.body)
	return html.UnescapeString(tags.ReplaceAllString(markup, ""))
}

func TestOnlyTheShownTextSignedByTheBrowsersKeyApproves(t *testing.T) {
	g := newRig(t)
	card, text := g.awaitCard("demo")
	card.has(`report<mark>\u{202e}</mark>fdp.exe`, "&lt;b&gt;third").lacks("\u202e", "<b>third")
	card.has("scripted-demo</bdi></a>", "held by the rule", "mail-needs-approval")
	g.get("/tasks").has("data-signed")
	g.get("/log").has("<title>(1) Log", `approver">1</span>`)
	g.get("/waiting").has("1")

	g.answerCard(card, g.key, strings.Replace(text, "audit@", "other@", 1), "grant").is(409)
	g.answerCard(card, newKey(), text, "grant").is(409)
	g.answerCard(card, g.key, text, "maybe").is(400)
	g.get(card.path()).has("data-signed").lacks("sent, in make-believe")

	g.answerCard(card, g.key, text, "grant").is(204)
	end := g.await(card.path(), "<h2>VALID</h2>").has("sent, in make-believe", "never-delete").lacks("deleted, in make-believe")
	g.answerCard(card, g.key, text, "grant").is(409).has("not waiting")

	audit := end.find(`id="evidence" href="([^"]*)"`)
	g.get("/log").has("<title>Log")
	g.get(audit+"/conversation").has("held for approval by mail-needs-approval, then approved", "denied by never-delete")
	g.get(audit+"/report").has("then approved", "sent, in make-believe")
	g.get(audit+"/graph").has("mail-needs-approval", "Drawn from the bundle")
	g.post(audit+"/tamper", "kind", "approval").has("Rewrote the approval", ">INVALID<")
}

func TestADeniedBillIsNotPaidAndItsAccountStaysHidden(t *testing.T) {
	g := newRig(t)
	card, text := g.awaitCard("bills")
	card.has("120.00").lacks(samples.Account)
	g.answerCard(card, g.key, text, "deny").is(204)
	card = g.await(card.path(), "Example Telecom&#34;\n")
	g.answerCard(card, g.key, signedText(card), "grant").is(204)
	end := g.await(card.path(), "<h2>VALID</h2>").has("2 paid, 117.10").lacks(samples.Account)
	audit := end.find(`id="evidence" href="([^"]*)"`)
	request := g.get(audit + "/timeline?kind=request&decision=ask").find(`class="cover" href="([^"]*)"`)
	g.get(request).has("This value is hidden").lacks(samples.Account)
}

func TestStoppingATaskFailsItsRun(t *testing.T) {
	g := newRig(t)
	g.post("/tasks", "task", "demo").is(400).has("sent no key")
	g.post("/tasks", "task", "nothing", "key", g.key.VKey()).is(400)
	card, _ := g.awaitCard("demo")
	g.post(card.path() + "/stop")
	g.await(card.path(), "<h2>VALID</h2>").has("stopped from the console", "The run itself failed").lacks("data-signed", "sent, in make-believe")

	for range cap(g.slots) {
		g.slots <- struct{}{}
	}
	g.post("/tasks", "task", "demo", "key", g.key.VKey()).is(429)
}

func TestATasksOutputIsBounded(t *testing.T) {
	var task taskRun
	fmt.Fprint(&task, "one ")
	fmt.Fprint(&task, "line\n", strings.Repeat("x", 3*maxSaidBytes), strings.Repeat("\nmore", 2*maxSaid))
	if said := task.State().said; len(said) != maxSaid || said[0].Said != "one line" || len(said[1].Said) != maxSaidBytes {
		t.Errorf("%d lines, the first %q", len(said), said[0].Said)
	}
}
