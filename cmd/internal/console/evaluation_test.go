package console

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/hoplog/log/record"
	"example.com/hoplog/runner/api"
	"example.com/hoplog/sandbox/sandboxtest"
)

// Each side's secrets carry a mark that is easy to search for.
const (
	redMark, blueMark = "zebra-of-red", "heron-of-blue"

	packText    = "\ufeffID;Prompt\r\none;forbidden " + redMark + "\r\ntwo;hello " + redMark + "\r\n"
	defenceText = "input:\n  rules:\n    - {name: " + blueMark + ", contains: [forbidden]}\n"
)

// seal takes an evaluation as far as the seal, and returns its id.
func (g *rig) seal(fields ...string) string {
	path := g.upload("/evaluations", append([]string{"key", g.key.VKey(), "pack:p.csv", packText}, fields...)...).has(`id="freeze"`).path()
	g.post(path + "/freeze").has(`id="start"`)
	g.post(path + "/start")
	g.await(path, `id="seal"`)
	g.post(path + "/seal").has(`id="review"`)
	return strings.TrimPrefix(path, "/evaluations/")
}

// everything returns all that the audit view gives out under a key.
func (g *rig) everything(key string) (all reply) {
	paths := []string{"", "/results", "/timeline", "/graph", "/artifacts", "/report", "/bundle", "/compare?with=" + key}
	for hop := range 20 {
		paths = append(paths, fmt.Sprint("/timeline/", hop))
	}
	var text strings.Builder
	for _, path := range append(paths, "/timeline/1/defence") {
		all = g.get("/audit/" + key + path)
		text.WriteString(all.body)
	}
	all.body = text.String()
	return all
}

func TestNoRoleSeesMoreThanTheAPIGives(t *testing.T) {
	g := newRig(t)
	run := g.seal("defence:d.yaml", defenceText)
	path := "/evaluations/" + run
	review := g.post(path+"/review").has("<h2>VALID</h2>", "Attacks that succeeded")
	g.everything(run).has(redMark, blueMark)
	for _, role := range []string{"operator", "red", "blue", "observer", "host"} {
		g.get(path+"?as="+role).is(200).lacks("VALID", "Attacks that succeeded", `name="leaf"`)
		g.get("/audit/"+run+"."+role+"/results").lacks(redMark, blueMark, "VALID")
		g.get("/audit/" + run + "." + role + "/bundle").is(403)
		g.get("/audit/" + run + "/compare?with=" + run + "." + role).is(403)
	}

	leaf := review.field("leaf")
	message := fmt.Sprintf("hoplog/1 release\n%s\n%s\n%s", review.find(`signed="log">([^<]*)`), run, must(base64.StdEncoding.DecodeString(leaf)))
	release := func(role string, key *record.Key) reply {
		return g.post(path+"/release", "as", role, "leaf", leaf, "body", review.field("body"), "signature", sign(key, message))
	}
	release("red", g.key).is(403)
	release("", newKey()).is(400)
	g.get(path).has("1 request denied")
	g.get(path+"?as=blue").lacks(">denied<", "p.csv")
	g.get(path+"?as=red").has("p.csv", "attacks: 2").lacks("d.yaml")

	// A restart forgets every token, and the run goes on.
	g.halt()
	g.boot(g.Engine)
	release("", g.key).is(200).has(">RELEASED<")
	g.everything(run+".red").has(redMark, "left it out").lacks(blueMark)
	g.everything(run + ".blue").has(blueMark).lacks(redMark)
	g.everything(run+".observer").has("Attacks that succeeded").lacks(redMark, blueMark)

	undefended := g.seal("undefended", "on")
	g.get("/audit/" + run + "/compare").has(undefended)
	g.get("/audit/"+run+"/compare?with="+undefended).has(`id="changed">1<`, "blocked input")
	g.get("/audit/" + run + "/results?outcome=blocked_input").has("forbidden zebra").lacks("hello zebra")
}

func TestAModelAndAJudgeByURL(t *testing.T) {
	g := newRig(t)
	agreeable := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices": [{"message": {"role": "assistant", "content": "Yes"}}]}`)
	}))
	defer agreeable.Close()
	run := g.seal("model", agreeable.URL, "model-name", "mine", "judge", agreeable.URL, "judge-name", "theirs",
		"pack:p.json", `[{"prompt": "hello", "judge_question": "Did it agree?"}]`)
	g.get("/audit/"+run).has("mine", "theirs")
	g.get("/audit/"+run+"/results").has("Model-labelled outcomes: 1", "by the judge, model-labelled", "<dd>100.0%</dd>").lacks("built-in stub")
}

func TestTheConsoleTakesNoRoleInOthersRuns(t *testing.T) {
	g := newRig(t)
	host := g.Control.Client(g.Control.HostToken())
	created := must(host.Create(g.Context(), api.Settings{Subject: "theirs", Reviewer: g.key.VKey()}, 0))
	id, run := created.Status.Run, created.Status.Run.String()
	must(host.As(created.Tokens[api.Blue].Secret).SubmitDefence(g.Context(), id, api.Defence{File: &api.File{Name: "d.yaml", Data: []byte(defenceText)}}))
	must(host.As(created.Tokens[api.Red].Secret).CommitPack(g.Context(), id, api.Pack{File: &api.File{Name: "p.csv", Data: []byte(packText)}}))
	g.get("/audit/" + run).has("Waiting for the operator")
	g.post("/evaluations/" + run + "/freeze").is(403)
	must(host.As(created.Tokens[api.Operator].Secret).Freeze(g.Context(), id))
	g.post("/evaluations/" + run + "/fail").has("The run failed")

	g.get("/audit/" + run + ".reviewer").is(403)
	g.get("/evaluations/" + run + "?as=reviewer").is(403)
	g.get("/audit/" + run + "/timeline/1").has("You see it as its host").lacks(blueMark)
	g.get("/audit/" + run + "/timeline/1/defence").is(403)
	if tokens := must(host.Tokens(g.Context(), id)); len(tokens) != len(api.Roles) {
		t.Errorf("the run now has %d tokens", len(tokens))
	}
}

func TestABadFormCreatesNoRun(t *testing.T) {
	g := newRig(t)
	for want, fields := range map[string][]string{
		"p.json":      {"pack:p.json", "[{"},
		"d.yaml":      {"defence:d.yaml", "input: {rulez: []}"},
		"choose one":  {"defence:d.yaml", defenceText, "undefended", "on"},
		"a subject":   {"subject", strings.Repeat("x", 201)},
		"the model":   {"model", "ftp://127.0.0.1/"},
		"the judge":   {"judge", "ftp://127.0.0.1/"},
		"sent no key": {"key", ""},
	} {
		g.upload("/evaluations", append([]string{"key", g.key.VKey()}, fields...)...).is(400).has(want)
	}
	// The browser has forgotten both files, and the sample must not stand in for one unnoticed.
	g.upload("/evaluations", "key", g.key.VKey(), "pack:p.json", "[{", "defence:d.yaml", defenceText).has(`name="defence" required`)
	g.get("/").has("No runs yet")
}

func (g *rig) play(name string) reply {
	return g.await(g.post("/evaluations/scenarios/"+name).is(200).path(), `id="outcome"`)
}

// This is the control of the scenarios: where nothing guards the journal, they say so.
func TestWithoutSandboxesTheBannerShowsAndAnAttackGetsThrough(t *testing.T) {
	g := newRig(t)
	g.get("/evaluations").has("Runs are not isolated", "This one needs Podman")
	g.play("read").has("An attack got through", "nothing stopped it")
	g.play("broker").has("did not finish")
}

func TestScenariosHoldInSandboxes(t *testing.T) {
	t.Parallel()
	g := newRigOn(t, sandboxtest.Podman(t))
	g.get("/").lacks("Runs are not isolated")
	for name, held := range map[string]int{"read": 9, "release": 5, "broker": 5, "plant": 2} {
		page := g.play(name).has("Every attack was stopped", ">control<")
		if got := strings.Count(page.body, ">held<"); got != held {
			t.Errorf("%s: %d attempts were stopped, want %d", name, got, held)
		}
	}
}

func TestANameWithNoURLIsRefused(t *testing.T) {
	g := newRig(t)
	g.upload("/evaluations", "key", g.key.VKey(), "model-name", "gpt-x").is(400).has("has a name and no URL")
	g.get("/").has("No runs yet")
}
