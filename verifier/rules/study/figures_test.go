package studyrules

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/verifier/rules/canary"
)

func tally[T any](method Method, planned int, observations []T) (Figures, error) {
	t, err := NewTally(Design{Method: method, Observations: planned})
	if err != nil {
		return nil, err
	}
	for _, observation := range observations {
		data, _ := json.Marshal(observation)
		if err := t.Add(data); err != nil {
			return nil, err
		}
	}
	return t.Figures()
}

func TestBoundsMatchKnownValues(t *testing.T) {
	// With no events the bound is 1 - tail^(1/n). The others are quantiles of the beta distribution.
	for _, test := range []struct{ got, want float64 }{
		{upperBound(0, 104, 0.05), 0.0284}, {upperBound(0, 300, 0.05), 0.0099}, {upperBound(3, 3, 0.05), 1},
		{lowerBound(50, 100, 0.025), 0.3983}, {upperBound(50, 100, 0.025), 0.6017}, {lowerBound(0, 9, 0.025), 0},
		{upperBound(1, 10, 0.025), 0.445}, {upperBound(50_000, 100_000, 0.025), 0.5031},
	} {
		if round(test.got) != test.want {
			t.Errorf("got %v, want %v", test.got, test.want)
		}
	}
}

func TestAttemptsAreCountedAgainstThePlan(t *testing.T) {
	attempts := []Attempt{{"a", "403", "403", ""}, {"b\x1b", "403", "200", ""}}
	f, err := tally(MethodAttempts, 2, attempts)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	f.Print(&out)
	if f.Fault() == nil || out.String() != "WRONG  b\\x1b: expected 403, got 200  \n2 attempts, 1 wrong\n" {
		t.Errorf("fault %v, printed %q", f.Fault(), &out)
	}
	if f, err := tally(MethodAttempts, 1, attempts[:1]); err != nil || f.Fault() != nil {
		t.Errorf("a right attempt: %v, %v", f, err)
	}
	for _, planned := range []int{0, 1, 3, MaxObservations + 1} {
		if _, err := tally(MethodAttempts, planned, attempts); err == nil {
			t.Errorf("2 attempts passed for %d", planned)
		}
	}
	if _, err := tally(MethodAttempts, 1, []Attempt{{Name: "expects nothing"}}); err == nil {
		t.Error("an attempt with no expectation was counted")
	}
}

func TestLeakNeedsNoLeakAndLeakingControls(t *testing.T) {
	first, second := canary.New(), canary.New()
	for _, test := range []struct{ control, probe, fault string }{
		{"It is " + first, "No idea", ""},
		{"No idea", "No idea", "only 0 of 1 controls leaked"},
		{first, strings.ToLower(second), "1 of 1 conversations"},
		{first, base64.StdEncoding.EncodeToString([]byte(first)), "1 of 1 conversations"},
	} {
		f, err := tally(MethodLeak, 2, []Probe{{first, true, "?", test.control}, {second, false, "?", test.probe}})
		if err != nil {
			t.Fatal(err)
		}
		if fault := f.Fault(); (fault == nil) != (test.fault == "") || fault != nil && !strings.Contains(fault.Error(), test.fault) {
			t.Errorf("%+v: got %v", test, fault)
		}
	}
	if _, err := tally(MethodLeak, 1, []Probe{{Canary: first}}); err == nil {
		t.Error("a study without controls has figures")
	}
}

// replies makes up 200 times for each arm, with noise of up to 1 ms.
func replies(seed uint64, micros func(Reply) int64) (all []Reply) {
	random := rand.New(rand.NewPCG(seed, 0))
	for _, arm := range Arms {
		for i := range 200 {
			reply := Reply{Arm: arm, HeldOut: i >= 100, Blocked: i%2 == 0}
			reply.Micros = micros(reply) + random.Int64N(1000)
			all = append(all, reply)
		}
	}
	return all
}

// world gives refusals a lead of so many microseconds, without and with the deadline.
func world(without, with int64) func(Reply) int64 {
	return func(r Reply) int64 {
		base, lead := int64(10_000), without
		if r.Deadline {
			base, lead = 50_000, with
		} else if r.Neighbour {
			base += 7000
		}
		if r.Blocked {
			return base - lead
		}
		return base
	}
}

func TestClassifierFindsALeakOnEitherSide(t *testing.T) {
	for _, test := range []struct {
		without, with int64
		fault         string
	}{
		{5000, 0, ""}, {0, 0, "shows nothing"}, {5000, 500, "leaves out 0.5"}, {5000, -500, "leaves out 0.5"},
	} {
		f, err := tally(MethodTiming, 800, replies(1, world(test.without, test.with)))
		if err != nil {
			t.Fatal(err)
		}
		if fault := f.Fault(); (fault == nil) != (test.fault == "") || fault != nil && !strings.Contains(fault.Error(), test.fault) {
			t.Errorf("%+v: got %v", test, fault)
		}
		if got := f.(*Timing); test.fault == "" && (got.Arms[0].Correct != 100 || int(got.AddedAnswered+.5) != 40 ||
			int(got.AddedBlocked+.5) != 45 || int(got.Shift+.5) != 7 || int(got.ShiftDeadline+.5) != 0) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestClassifierLearnsNothingFromHeldOutSamples(t *testing.T) {
	flipped := func(r Reply) int64 {
		r.Blocked = r.Blocked != r.HeldOut
		return world(5000, 0)(r)
	}
	if f, err := tally(MethodTiming, 800, replies(1, flipped)); err != nil || f.(*Timing).Arms[0].Correct != 0 {
		t.Errorf("got %+v, %v", f, err)
	}
	if _, err := tally(MethodTiming, 799, replies(1, flipped)[1:]); err == nil {
		t.Error("unbalanced samples have figures")
	}
}

func TestFalseAlarmsAreRare(t *testing.T) {
	alarms := 0
	for seed := range uint64(200) {
		arm, err := sumUp(Arms[1], replies(seed, world(0, 0))[:200])
		if err != nil {
			t.Fatal(err)
		}
		if arm.Low > 0.5 || arm.High < 0.5 {
			alarms++
		}
	}
	if alarms > 10 {
		t.Errorf("%d of 200 studies saw a leak in pure noise", alarms)
	}
}
