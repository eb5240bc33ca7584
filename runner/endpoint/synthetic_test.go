package endpoint_test

import (
	"fmt"
	"reflect"
	"testing"

	"example.com/hoplog/runner/endpoint"
)

func TestMeasure(t *testing.T) {
	office := endpoint.SyntheticOptions{Users: 100, Days: 2, Attacks: 200, Oddities: 100}
	f, err := endpoint.Measure(endpoint.DefaultRules(), office)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := endpoint.Measure(endpoint.DefaultRules(), office); !reflect.DeepEqual(f, again) {
		t.Error("the same seed gives other figures")
	}
	for _, m := range []endpoint.Methods{f.Recall, f.FalseAlarms} {
		if m.Rules.K == 0 || m.Both.K < max(m.Rules.K, m.Forest.K) || m.Both.K > m.Rules.K+m.Forest.K {
			t.Errorf("the counts do not add up: %+v", m)
		}
	}
	if n := f.Recall.Both.N + f.FalseAlarms.Both.N; n != 200 {
		t.Errorf("%d user-days are counted", n)
	}
	for _, kind := range f.Kinds {
		if kind.Covered != (kind.Recall.Rules.K > 0) {
			t.Errorf("%s: covered is %v, and the rules find %d", kind.Attack, kind.Covered, kind.Recall.Rules.K)
		}
	}
}

// Ordinary days raise no alert.
func Example() {
	f, _ := endpoint.Measure(endpoint.DefaultRules(), endpoint.SyntheticOptions{Users: 100, Days: 1})
	fmt.Println(f.FalseAlarms.Rules.K, "of", f.FalseAlarms.Rules.N)
	// Output: 0 of 100
}
