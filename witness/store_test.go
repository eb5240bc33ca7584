package witness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestARestartForgetsNothing(t *testing.T) {
	l := newLog("example.com/log")
	c := newConfig(t, l)
	w := start(t, c)
	cosigned := l.checkpoint(9) + post(t, w, l.request(0, 9), 200)
	if stored := must(os.ReadFile(w.store.path(originID("example.com/log")))); string(stored) != cosigned {
		t.Errorf("on disk when the answer came:\n%s", stored)
	}
	w.Close()
	post(t, w, l.request(9, 10), 500)

	// A new key of the witness's own does not wipe its memory either.
	c.Keys = newConfig(t).Keys
	w = start(t, c)
	post(t, w, l.fork("x").request(0, 12), 409)
	post(t, w, l.fork("x").request(9, 12), 422)
	post(t, w, l.request(9, 12), 200)
}

func TestNoCosignatureWithoutAWrite(t *testing.T) {
	l := newLog("example.com/log")
	w := start(t, newConfig(t, l))
	// A folder in the file's place fails the rename, for root too.
	path := w.store.path(originID("example.com/log"))
	os.Mkdir(path, 0o700)
	if body := post(t, w, l.request(0, 5), 500); strings.Contains(body, "—") || w.Health() == nil {
		t.Errorf("body %q, health %v", body, w.Health())
	}
	if code := latest(w, l).Code; code != 404 {
		t.Errorf("monitors can fetch the cosignature: %d", code)
	}
	os.Remove(path)
	post(t, w, l.fork("x").request(0, 5), 409)
	post(t, w, l.request(5, 5), 200)
	if err := w.Health(); err != nil {
		t.Error(err)
	}
}

func TestOpenRefusesDamagedOrSharedState(t *testing.T) {
	l, other := newLog("example.com/log"), newLog("example.com/other")
	c := newConfig(t, l, other)
	refused := func(want string) {
		t.Helper()
		if _, err := Open(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	w := start(t, c)
	post(t, w, l.request(0, 9), 200)
	post(t, w, other.request(0, 3), 200)
	refused("another witness is using")
	w.Close()

	path := w.store.path(originID("example.com/log"))
	good := string(must(os.ReadFile(path)))
	misplaced := string(must(os.ReadFile(w.store.path(originID("example.com/other")))))
	for _, damaged := range []string{"", good[:40], strings.Replace(good, "\n9\n", "\n1\n", 1), misplaced} {
		os.WriteFile(path, []byte(damaged), 0o600)
		refused("is damaged")
	}
	os.WriteFile(filepath.Join(c.Dir, "format"), []byte("hoplog witness state 2\n"), 0o600)
	refused("upgrade hoplog")
}

func TestAForkIsKeptAsEvidenceAndCounted(t *testing.T) {
	l := newLog("example.com/log")
	c := newConfig(t, l)
	w := start(t, c)
	post(t, w, l.request(0, 9), 200)
	post(t, w, "old 9\n\n"+l.checkpoint(12), 422)
	post(t, w, l.fork("x").request(9, 9), 422)
	post(t, w, l.fork("y").request(9, 9), 422)
	kept := string(must(os.ReadFile(filepath.Join(c.Dir, originID("example.com/log")+".fork"))))
	if !strings.Contains(kept, l.checkpoint(9)) || !strings.Contains(kept, l.fork("x").checkpoint(9)) {
		t.Errorf("kept:\n%s", kept)
	}

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(w)
	got := map[string]float64{}
	for _, family := range must(registry.Gather()) {
		got[family.GetName()] = family.Metric[0].GetGauge().GetValue() + family.Metric[0].GetCounter().GetValue()
	}
	if got["hoplog_witness_tree_size"] != 9 || got["hoplog_witness_inconsistent_total"] != 3 || len(got) != 3 {
		t.Errorf("metrics: %v", got)
	}
}

func TestADamagedKeyIsNotANewIdentity(t *testing.T) {
	for _, postQuantum := range []bool{false, true} {
		skey := must(GenerateKey("example.org/w", postQuantum))
		if _, err := ParseKey(skey + "\r\n"); err != nil {
			t.Error(err)
		}
		if _, err := ParseKey(strings.Replace(skey, "example.org", "example.com", 1)); err == nil {
			t.Error("accepted a key whose hash does not fit")
		}
	}
}
