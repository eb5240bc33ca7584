package gateway

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
)

// eachRequestRotates gives every request a run of its own.
func eachRequestRotates(r *rig) { r.config.Size = 1 }

func TestRotationDropsNoRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat, func(r *rig) { r.config.Size = 12 << 10 })
	var clients sync.WaitGroup
	for client := range 6 {
		clients.Go(func() {
			for i := range 10 {
				if got := r.chat(fmt.Sprint("s", client%2), fmt.Sprintf("<%d.%d>", client, i)); got.status != 200 {
					t.Errorf("got %v", got)
				}
			}
		})
	}
	clients.Wait()
	content := r.finish("in 2 sessions, each citing the head")
	for n := range 60 {
		if mark := fmt.Sprintf("<%d.%d>", n/10, n%10); strings.Count(content, mark) != 1 {
			t.Errorf("%s is recorded %d times", mark, strings.Count(content, mark))
		}
	}
	if len(r.bundles()) < 4 {
		t.Errorf("there are only %d runs", len(r.bundles()))
	}
}

func TestVerifyNamesAMissingPart(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat, eachRequestRotates)
	var runs, paths []string
	for _, session := range []string{"a", "a", "b", "a", "c"} {
		runs = append(runs, r.ok(r.chat(session, "hi")))
		paths = append(paths, r.bundleOf(runs[len(runs)-1]))
	}
	r.finish("5 runs in 3 sessions")
	for _, c := range []struct {
		given   []int
		verdict verifier.Verdict
		status  verifier.Status
		part    string
	}{
		{[]int{3, 1, 0}, verifier.Valid, verifier.Pass, "3 runs in 1 session"},
		{[]int{0, 3}, verifier.Incomplete, verifier.Missing,
			"part 2 is missing: " + paths[3] + " follows run " + runs[1]},
		{[]int{0, 1, 3, 4}, verifier.Incomplete, verifier.Missing, "run 3 is missing"},
		{[]int{1, 3}, verifier.Valid, verifier.Weak, "without run " + runs[0]},
		{[]int{1}, verifier.Valid, verifier.Weak, "run " + runs[0] + " before it is not given"},
		{[]int{0, 0}, verifier.Incomplete, verifier.Missing, "give it once"},
	} {
		var given []string
		for _, i := range c.given {
			given = append(given, paths[i])
		}
		report, _ := r.verify(given...)
		r.expectSeries(report, c.verdict, c.status, c.part)
	}
}

func TestARunEndsWhenIdleOrOld(t *testing.T) {
	t.Parallel()
	for _, rotation := range []Rotation{{time.Hour, time.Millisecond, 1 << 30},
		{time.Millisecond, time.Hour, 1 << 30}} {
		r := newRig(t, allowChat, func(r *rig) { r.config.Rotation = rotation })
		r.ok(r.chat("s", "hi"))
		r.eventually("the run has its bundle", func() bool { return r.metric("runs_total", "SEALED") == 1 })
		if held := r.metric("open_sessions") == 1; held != (rotation.Idle == time.Hour) {
			t.Errorf("under %v, the session is held: %t", rotation, held)
		}
		r.ok(r.chat("s", "again"))
		r.finish("2 runs in 1 session")
	}
}

func TestASlowRequestKeepsItsRunOpenWhileTheNextServes(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat, eachRequestRotates)
	answered := r.slow("s")
	second := r.ok(r.chat("s", "quick"))
	if len(r.bundles()) != 0 {
		t.Error("a run was sealed before the run that it must cite")
	}
	close(r.release)
	if r.ok(<-answered) == second {
		t.Error("the run did not rotate")
	}
	r.finish("2 runs in 1 session")
}

func TestLimitsHoldForATokenAcrossSessionsRotationAndRestarts(t *testing.T) {
	t.Parallel()
	for limit, denial := range map[string]struct {
		status int
		why    string
	}{
		"max_calls: 3":   {400, "limit of 3 calls"},
		"max_tokens: 30": {400, "budget of 30 tokens"},
		"rate: 3/hour":   {429, "rate of 3 calls"},
	} {
		r := newRig(t, "rules: [{name: chat, action: model, decision: allow, "+limit+"}]", eachRequestRotates)
		r.ok(r.chat("a", "hi"))
		r.ok(r.chat("b", "hi"))
		must(0, r.stop())
		r.start()
		r.ok(r.chat("a", "hi"))
		r.token = r.issue("bot", time.Hour)
		r.expect(r.chat("c", "hi"), denial.status, denial.why)
		r.token = r.issue("other", time.Hour)
		r.ok(r.chat("a", "hi"))
		r.finish("the limits hold across the series")
	}
}

func TestSessionsThatRaceCannotPassALimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, "rules: [{name: chat, action: model, decision: allow, max_calls: 9}]")
	var clients sync.WaitGroup
	for client := range 24 {
		clients.Go(func() { r.chat(fmt.Sprint("s", client%4), "hi") })
	}
	clients.Wait()
	if r.heard.Load() != 9 {
		t.Errorf("%d calls were sent", r.heard.Load())
	}
	r.finish("the limits hold across the series")
}

func TestAChangedPolicyStartsNewRunsAndABadOneIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat)
	first := r.ok(r.chat("s", "hi"))
	r.setPolicy("rules: [{name: chat, action: modle}]")
	r.eventually("the policy is refused", func() bool { return r.Warning() != "" })
	r.setPolicy("# Only a comment is new.\n" + allowChat)
	if r.ok(r.chat("s", "hi")) != first {
		t.Error("a bad policy started a run")
	}
	r.Reload()
	if r.ok(r.chat("s", "hi")) != first || r.Warning() != "" {
		t.Errorf("the same policy started a run, or the warning stays: %s", r.Warning())
	}
	r.setPolicy("default: deny")
	r.eventually("the policy is in force", func() bool { return strings.Contains(r.logged(), "has changed") })
	r.expect(r.chat("s", "hi"), 400, "denied")
	r.finish("2 runs in 1 session")
}

func TestARunThatFailsIsFollowedByAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, "max_denials: 1\n"+allowChat)
	failed := r.expect(r.post("/mcp/none", "{}", SessionHeader, "s"), 404, "no MCP server")
	r.ok(r.chat("s", "hi"))
	r.finish("2 runs in 1 session")
	if r.metric("runs_total", "FAILED") != 1 {
		t.Errorf("no run failed after %v", failed)
	}
}

func TestABundleThatCannotBeWrittenIsTriedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat, eachRequestRotates)
	must(0, os.Remove(r.config.Out))
	must(0, os.WriteFile(r.config.Out, []byte("a file in the folder's place"), 0o600))
	r.ok(r.chat("s", "hi"))
	r.eventually("the gateway warns", func() bool {
		return r.Warning() != "" && r.metric("unwritten_bundles") == 1
	})
	must(0, os.Remove(r.config.Out))
	r.eventually("the bundle is written", func() bool { return r.Warning() == "" && len(r.bundles()) == 1 })
	r.finish("first part")
}

func TestHalfOfAPolicyIsNotTakenUp(t *testing.T) {
	t.Parallel()
	r := prepare(t, allowChat)
	file := &policyFile{path: r.config.PolicyFile, logger: r.config.Logger}
	must(file.load())
	var used []*Terms
	for _, text := range []string{"default: allow\n", "default: allow\n" + allowChat,
		"default: allow\n" + allowChat} {
		r.setPolicy(text)
		file.poll(func(terms *Terms) { used = append(used, terms) })
	}
	if len(used) != 1 || len(used[0].Gate.Policy.Rules) != 1 {
		t.Errorf("%d policies were put in force", len(used))
	}
}

func TestASecretStaysHiddenAfterRotation(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hidden: {fields: [account]}\n"+allowChat, eachRequestRotates)
	r.ok(r.post(chatPath, `{"model":"m","messages":[],"account":"marmalade-otter"}`, SessionHeader, "s"))
	r.eventually("the run has ended", func() bool { return len(r.bundles()) > 0 })
	r.ok(r.chat("s", "is marmalade-otter open?"))
	if strings.Contains(r.finish("2 runs"), "marmalade-otter") {
		t.Error("the value is in a bundle")
	}
}

func TestAStoredResponseIsItsTokensAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, allowChat)
	const follow = `{"model":"m","input":"more","previous_response_id":"resp_1"}`
	r.expect(r.post("/v1/responses", `{"model":"m","input":"hi"}`), 200, "resp_1")
	must(0, r.stop())
	r.start()
	r.ok(r.post("/v1/responses", follow, SessionHeader, "another"))
	r.token = r.issue("other", time.Hour)
	r.expect(r.post("/v1/responses", follow), 400, "stay shut")
}

func TestAStreamOfEventsRotatesAndGoesOn(t *testing.T) {
	t.Parallel()
	r := prepare(t, allowChat, func(r *rig) { r.config.Size = 4 * hopSize })
	var lines []string
	for n := range 14 {
		lines = append(lines, fmt.Sprintf("{\"n\":%d}\n", n))
	}
	for half := range slices.Chunk(lines, 7) {
		counts := must(RecordStream(t.Context(), r.config.PoolConfig, strings.NewReader(strings.Join(half, ""))))
		if counts.Events != 7 {
			t.Errorf("got %+v", counts)
		}
	}
	report, content := r.verify(r.bundles()...)
	r.expectSeries(report, verifier.Valid, verifier.Pass, "4 runs in 1 session")
	if strings.Count(content, `{"n":`) != 14 || report.State != record.Sealed {
		t.Errorf("the runs end %s, and hold %s", report.State, content)
	}
}

func TestAnIdleStreamIsSealedAndOneProcessHasItsSeries(t *testing.T) {
	t.Parallel()
	r := prepare(t, allowChat, func(r *rig) { r.config.Idle = time.Millisecond })
	from, to := io.Pipe()
	ended := make(chan error)
	go func() {
		_, err := RecordStream(t.Context(), r.config.PoolConfig, from)
		ended <- err
	}()
	io.WriteString(to, "{\"first\":1}\n")
	r.eventually("the run has its bundle", func() bool { return len(r.bundles()) == 1 })
	_, err := RecordStream(t.Context(), r.config.PoolConfig, strings.NewReader(""))
	if !strings.Contains(fmt.Sprint(err), "another") {
		t.Errorf("a second process got %v", err)
	}
	io.WriteString(to, "{\"second\":2}\n")
	to.Close()
	must(0, <-ended)
	report, _ := r.verify(r.bundles()...)
	r.expectSeries(report, verifier.Valid, verifier.Pass, "2 runs")
}
