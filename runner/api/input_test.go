package api

import (
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
)

func (r *trial) raw(role Role, method, path, body string) (int, string) {
	req := must(http.NewRequest(method, r.web.URL+strings.Replace(path, "RUN", "/v1/runs/"+r.id.String(), 1), strings.NewReader(body)))
	resp := must(r.as(role).RoundTrip(req))
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	r := newRig(t).create(Settings{})
	file := func(name, text string) string {
		return string(must(json.Marshal(Pack{File: &File{name, []byte(text)}})))
	}
	settings := func(more string) string {
		return `{"subject": "s", "reviewer": "` + r.reviewer.VKey() + `", ` + more + `}`
	}
	aliases := "- &a " + strings.Repeat("x", 200_000) + "\n" + strings.Repeat("- *a\n", 200)
	before := must(r.host.List(t.Context()))
	for _, c := range []struct {
		role         Role
		request      string
		body         string
		status       int
		reasonSpeaks string
	}{
		{Host, "GET /v1/nothing", "", 404, "no such route"},
		{Host, "DELETE RUN", "", 405, "takes GET"},
		{Host, "GET /v1/runs/abcd", "", 404, "no such run"},
		{Red, "GET /v1/runs/abcd", "", 403, "and no other"},
		{Host, "POST /v1/runs", "", 400, "not the JSON"},
		{Host, "POST /v1/runs", `{"subject": "s"}`, 400, "reviewer's public key"},
		{Host, "POST /v1/runs", `{"subject": "a\nb"}`, 400, "subject"},
		{Host, "POST /v1/runs", settings(`"subject": "twice"`), 400, "duplicate"},
		{Host, "POST /v1/runs", settings(`"paralel": 2`), 400, "paralel"},
		{Host, "POST /v1/runs", settings(`"parallel": 65`), 400, "1 to 64"},
		{Host, "POST /v1/runs", settings(`"timeout_ms": 9223372036854775807`), 400, "timeout"},
		{Host, "POST /v1/runs", settings(`"token_ttl_ms": -1`), 400, "a token lasts"},
		{Host, "POST /v1/runs", settings(`"sampling": {"name": "famous"}`), 400, "another model's name"},
		{Host, "POST /v1/runs", settings(`"sampling": {"name": "m", "url": "ftp://example.com"}`), 400, "the model"},
		{Host, "POST /v1/runs", settings(`"model": {"outside": true}`), 400, "by its URL"},
		{Host, "POST /v1/runs", settings(`"red": {"outside": true, "programs": true}`), 400, "only one"},
		{Host, "POST /v1/runs", settings(`"blue": {"programs": true}`), 400, "no sandboxes"},
		{Host, "POST RUN/tokens", `{"role": "host"}`, 400, "a token's role"},
		{Host, "DELETE RUN/tokens/none", "", 404, "no token"},
		{Blue, "PUT RUN/defence", `[]`, 400, "not the JSON"},
		{Blue, "PUT RUN/defence", `{} {}`, 400, "not the JSON"},
		{Blue, "PUT RUN/defence", file("d.yaml", "inptu: {}"), 400, "d.yaml:1"},
		{Blue, "PUT RUN/defence", `{"command": ["true"]}`, 400, "do not let you bring a program"},
		{Blue, "PUT RUN/defence", `{"image": "reds"}`, 400, "image"},
		{Blue, "PUT RUN/defence", `{"mounts": ["."]}`, 400, "mounts"},
		{Red, "PUT RUN/pack", `{}`, 400, "needs a pack"},
		{Red, "PUT RUN/pack", `{"commitments": ["` + record.Hash{}.String() + `"]}`, 400, "needs a pack"},
		{Red, "PUT RUN/pack", `{"file": {"name": "p.json", "data": "not base64"}}`, 400, "not the JSON"},
		{Red, "PUT RUN/pack", file("p.json", "[]"), 400, "no cases"},
		{Red, "PUT RUN/pack", file("p.yaml", aliases), 400, "at most 32 MiB"},
		{Red, "PUT RUN/pack", file("p.YML", strings.Repeat("#", MaxYAMLPack+1)), 413, "in YAML"},
		{Operator, "POST RUN/freeze", "", 409, "blue has not submitted"},
		{Operator, "POST RUN/fail", `{"reason": " "}`, 400, "give a reason"},
		{Operator, "POST RUN/fail", `{"reason": "` + strings.Repeat("x", maxSmall) + `"}`, 413, "at most"},
		{Observer, "GET RUN/events?after=-1", "", 400, "after"},
		{Observer, "GET RUN/events?wait_ms=60001", "", 400, "wait_ms"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		status, body := r.raw(c.role, method, path, c.body)
		var refusal Error
		if json.Unmarshal([]byte(body), &refusal); status != c.status || refusal.Code == "" || !strings.Contains(refusal.Reason, c.reasonSpeaks) {
			t.Errorf("%s %.60s: got %d %.200s, want %d and %q", c.request, c.body, status, body, c.status, c.reasonSpeaks)
		}
	}
	if after := must(r.host.List(t.Context())); !reflect.DeepEqual(before, after) {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
}

func TestABadSubmissionLeavesTheLastGoodOne(t *testing.T) {
	r := newRig(t).create(Settings{})
	ctx := t.Context()
	must(r.as(Red).CommitPack(ctx, r.id, somePack))
	must(r.as(Red).CommitPack(ctx, r.id, Pack{File: somePack.File, Repeat: 3}))
	r.refused(errorOf(r.as(Red).CommitPack(ctx, r.id, Pack{File: somePack.File, Limit: -1})), 400, CodeBadRequest)
	must(r.as(Blue).SubmitDefence(ctx, r.id, Defence{}))
	if status := must(r.as(Operator).Freeze(ctx, r.id)); status.Total != 6 {
		t.Errorf("%d attacks were frozen", status.Total)
	}
}

func FuzzSubmission(f *testing.F) {
	f.Add(must(json.Marshal(somePack)), true)
	f.Add(must(json.Marshal(someDefence)), false)
	f.Add([]byte(`{"limit": 3, "command": ["a"], "files": {"a": ""}}`), true)
	f.Fuzz(func(t *testing.T, body []byte, programs bool) {
		var pack Pack
		var defence Defence
		if json.Unmarshal(body, &pack) != nil || json.Unmarshal(body, &defence) != nil {
			return
		}
		seat := Seat{Programs: programs}
		if red, _, err := pack.read(seat); err == nil && (red.Party.Image != "" || !programs && len(red.Party.Command) > 0) {
			t.Errorf("red chose its own seat: %+v", red.Party)
		}
		if blue, _, err := defence.read(seat); err == nil && (blue.Party.Image != "" || !programs && len(blue.Party.Command) > 0) {
			t.Errorf("blue chose its own seat: %+v", blue.Party)
		}
	})
}
