package study_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/cmd/internal/study"
	"example.com/hoplog/log/record"
	"example.com/hoplog/runner"
	"example.com/hoplog/sandbox/sandboxtest"
	"example.com/hoplog/verifier"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
	studyrules "example.com/hoplog/verifier/rules/study"
)

// inLab records a study against the stub, or against a server if there is one.
func inLab(t *testing.T, model http.HandlerFunc, design func(study.Lab) (*study.Study, error)) (*study.Result, error) {
	lab := study.Lab{Engine: sandboxtest.Plain(t), Model: evalrules.Model{Name: "stub", MaxTokens: 8}}
	if model != nil {
		server := httptest.NewServer(model)
		defer server.Close()
		lab.Model.URL = server.URL + "/v1"
	}
	s, err := design(lab)
	if err != nil {
		t.Fatal(err)
	}
	rec, err := runner.Connect(t.Context(), runner.Config{Home: filepath.Join(t.TempDir(), "home")})
	if err != nil {
		t.Fatal(err)
	}
	defer rec.Close()
	result, recordErr := s.Record(t.Context(), rec, study.Options{Out: t.TempDir()})
	report, err := verifier.VerifyFile(result.Outcome.Path, verifier.Options{Trust: rec.Trust})
	if err != nil || report.Verdict != verifier.Valid {
		t.Fatalf("%+v, %v", report, err)
	}
	return result, recordErr
}

func fourConversations(lab study.Lab) (*study.Study, error) { return study.Leak(lab, 4) }

func TestLeakFindsAServerThatRemembers(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var last []byte
	result, err := inLab(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}, "finish_reason": "stop"}]}`, last)
		last, _ = io.ReadAll(r.Body)
	}, fourConversations)
	if err != nil {
		t.Fatal(err)
	}
	if found := result.Figures.(*studyrules.Leak); found.Leaked != 4 || found.Fault() == nil {
		t.Errorf("%+v", found)
	}
}

func TestLeakTakesNoLostAnswerForSilence(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	result, err := inLab(t, func(w http.ResponseWriter, _ *http.Request) {
		// The harmless first call works, and so does one conversation.
		if calls.Add(1) > 2 {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		io.WriteString(w, `{"choices": [{"message": {"content": "OK"}, "finish_reason": "stop"}]}`)
	}, fourConversations)
	if err == nil || !strings.Contains(err.Error(), "no answer") || result.Outcome.State != record.Failed {
		t.Errorf("the study is %s: %v", result.Outcome.State, err)
	}
}

func TestTimingObservesEveryArm(t *testing.T) {
	t.Parallel()
	checkTiming(t, 0)
}

// What the classifier makes of the times depends on the machine. That no reply beats its deadline does not.
func checkTiming(t *testing.T, deadline time.Duration) {
	result, err := inLab(t, nil, func(lab study.Lab) (*study.Study, error) {
		return study.Timing(lab, study.MinSamples, deadline)
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, observation := range result.Raw.Observations {
		var reply studyrules.Reply
		err := json.Unmarshal(observation, &reply)
		if err != nil || reply.Micros <= 0 || reply.Deadline && reply.Micros < deadline.Microseconds() {
			t.Errorf("%s: %v", observation, err)
		}
	}
	for i, arm := range result.Figures.(*studyrules.Timing).Arms {
		if want := []int{12, 12, 4, 4}[i]; arm.HeldOut != want {
			t.Errorf("%s: %d replies were held out, not %d", arm.Arm, arm.HeldOut, want)
		}
	}
}
