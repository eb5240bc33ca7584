package record_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/hoplog/log/record"
)

type probe struct {
	Held bool `json:"held"`
}

type findings struct {
	probe
	Probes []probe           `json:"probes"`
	ByName map[string]*probe `json:"by_name,omitempty"`
	Inside *probe            `json:"inside,omitzero"`
	When   time.Time         `json:"when,omitzero"`
	Raw    jsontext.Value    `json:"raw,omitzero"`
	Free   any               `json:"free,omitzero"`
	Skip   int               `json:"-"`
}

var recorderJSON = map[string]string{
	`{"held":false,"probes":[]}`:                                     "",
	`{"h\u0065ld":true,"probes":[],"when":"2026-01-01T00:00:00Z"}`:   "",
	`{"held":true,"probes":[],"raw":null,"free":{"anything":null}}`:  "",
	`{"held":true,"probes":[{"held":true}],"inside":{"held":false}}`: "",
	`null`:                                         `"" is null`,
	`{"probes":[]}`:                                `"/held" is absent`,
	`{"held":null,"probes":[]}`:                    `"/held" is null`,
	`{"held":true,"probes":null}`:                  `"/probes" is null`,
	`{"held":true,"probes":[null]}`:                `"/probes/0" is null`,
	`{"held":true,"probes":[{}]}`:                  `"/probes/0/held" is absent`,
	`{"held":true,"probes":[],"inside":null}`:      `"/inside" is null`,
	`{"held":true,"probes":[],"when":null}`:        `"/when" is null`,
	`{"held":true,"probes":[],"by_name":{"a":{}}}`: `"/by_name/a/held" is absent`,
	`{"held":true,"probes":[],"other":1}`:          "unknown",
	`{"held":true,"held":false,"probes":[]}`:       "duplicate",
}

func TestRecorderJSONHasOneReading(t *testing.T) {
	for data, want := range recorderJSON {
		err := record.DecodeJSON([]byte(data), new(findings))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", data, err, want)
		}
	}
}

func FuzzDecodeJSON(f *testing.F) {
	for data := range recorderJSON {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got findings
		if record.DecodeJSON(data, &got) == nil && got.Probes == nil {
			t.Fatalf("%s passes without its probes", data)
		}
	})
}
