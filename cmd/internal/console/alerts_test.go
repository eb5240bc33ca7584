package console

import (
	"testing"

	"example.com/hoplog/runner/endpoint"
	"example.com/hoplog/runner/hosted"
	"example.com/hoplog/runner/runnertest"
	"example.com/hoplog/sandbox/sandboxtest"
)

// hostedRig is a console whose hosted tasks can only reach a stand-in. It sets
// the environment, so it does not run beside others.
func hostedRig(t *testing.T, key string) *rig {
	fake := runnertest.StartTinyFish()
	t.Cleanup(fake.Close)
	t.Setenv(hosted.FakeVariable, fake.URL)
	t.Setenv(hosted.KeyVariable, key)
	return newRigOn(t, sandboxtest.Plain(t))
}

func TestTheEndpointTaskEndsInTheAlertsSection(t *testing.T) {
	g := hostedRig(t, "")
	g.get("/alerts").has("No review yet")
	g.get("/tasks").has("export it as TINYFISH_API_KEY").lacks("start-tinyfish-search")
	g.post("/tasks", "task", "tinyfish-search", "key", g.key.VKey(), "query", "a").is(409)

	card, text := g.awaitCard("endpoint")
	card.has("isolate_account", "not asked")
	// An alert that waits is counted and leads to its card, however many reviews are newer.
	calm := must(endpoint.Parse("events", []byte(`{"time":1772442000,"user":"u","host":"h","type":"login"}`), endpoint.ReadOptions{}))
	for range cacheSize {
		_, _, err := endpoint.Record(t.Context(), g.Recorder, endpoint.Job{Events: calm})
		must(0, err)
	}
	waiting := g.get("/alerts").has("waiting for an analyst", "<dt>HIGH</dt><dd>1</dd>")
	g.get(waiting.find(`href="(/tasks\?run=[0-9a-f]+)#cards"`)).has("isolate_account")
	g.answerCard(card, g.key, text, "grant").is(204)
	g.await(card.path(), "<h2>VALID</h2>").has("accounts: isolated (simulated)")

	list := g.await("/alerts", "link-download-launch").has("isolated (simulated)", "pc-031")
	g.get("/alerts?severity=MEDIUM&q=LOOKALIKE").has("pc-022").lacks("pc-014", "pc-031")
	g.get(list.find(`href="([^"]*)#alert-1"`)).has("paypa1.example resembles paypal.com", "changes no account", "TINYFISH_API_KEY is not set")
}

func TestAnEventsTextStaysText(t *testing.T) {
	g := newRig(t)
	events := must(endpoint.Parse("events", []byte(
		`{"time":1772442000,"user":"<b>u\u202e","host":"<b>h","type":"link_click","url":"https://paypa1.example/<b>\u202e"}`), endpoint.ReadOptions{}))
	outcome, _, err := endpoint.Record(t.Context(), g.Recorder, endpoint.Job{Events: events, Forest: true})
	must(0, err)
	g.await("/alerts", "&lt;b&gt;u").lacks("<b>", "\u202e")
	g.get("/audit/"+outcome.Run.String()+"/results").has("&lt;b&gt;h", "isolation forest").lacks("<b>", "\u202e", `href="https://paypa1`)
}

func TestHostedTasks(t *testing.T) {
	g := hostedRig(t, runnertest.TinyFishKey)
	g.get("/tasks").has("start-tinyfish-search").lacks(runnertest.TinyFishKey)
	wants := map[string]string{}
	for kind, want := range map[string]string{
		"search": "A report on witnesses", "fetch": "Fetched https://example.com", "research": "[1] https://reports.example.com/1", "browse": "answer",
	} {
		started := g.post("/tasks", "task", "tinyfish-"+kind, "key", g.key.VKey(), "query", "witnesses", "urls", "https://example.com")
		wants[started.is(200).path()] = want
	}
	for path, want := range wants {
		g.await(path, `id="ending"`).has("<h2>VALID</h2>", want, "observed").lacks(runnertest.TinyFishKey, "The task failed")
	}
}
