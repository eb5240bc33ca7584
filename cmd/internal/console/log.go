package console

import (
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"time"

	"example.com/hoplog/log/trust"
)

func init() {
	sections = append(sections, section{90, "Log", "/log", "log"})
	routes["GET /log"] = (*visit).showLog
	routes["GET /log/trust.policy"] = func(v *visit) error {
		v.attach("trust.policy")
		v.w.Write(v.Recorder.Trust.Text())
		return nil
	}
}

const logTimeout = 5 * time.Second

type logPage struct {
	Trust      *trust.Policy
	Checkpoint *trust.Checkpoint // nil if Problem says why
	Problem    string
	Root       string
	// A checkpoint holds no time. Its age is known from its witnesses, or else from its file.
	Dated     time.Time
	DatedBy   string
	Witnesses []witnessRow
}

type witnessRow struct {
	trust.Witness
	Cosigned bool
	Time     time.Time
}

func (v *visit) showLog() error {
	ctx, cancel := context.WithTimeout(v.r.Context(), logTimeout)
	defer cancel()
	page := logPage{Trust: v.Recorder.Trust}
	latest, err := v.Recorder.Log.Checkpoint(ctx)
	if err != nil {
		page.Problem, latest = err.Error(), &trust.Checkpoint{}
	} else {
		page.Checkpoint, page.Root = latest, base64.StdEncoding.EncodeToString(latest.Root[:])
		page.Dated, page.DatedBy = v.dateOf(latest)
	}
	for _, w := range page.Trust.Witnesses {
		row := witnessRow{Witness: w}
		if i := slices.IndexFunc(latest.Cosignatures, func(c trust.Cosignature) bool { return c.Name == w.Name }); i >= 0 {
			row.Cosigned, row.Time = true, latest.Cosignatures[i].Time
		}
		page.Witnesses = append(page.Witnesses, row)
	}
	return v.page("log", "Log", page)
}

func (v *visit) dateOf(latest *trust.Checkpoint) (time.Time, string) {
	if at := v.Recorder.Trust.CosignedAt(latest); !at.IsZero() {
		return at, "by the witnesses' clocks"
	}
	path := filepath.Join(v.Recorder.Home.LogDir(), "checkpoint")
	signed, _ := os.ReadFile(path)
	if own, err := trust.Peek(signed); err == nil && own.Origin == latest.Origin {
		if info, err := os.Stat(path); err == nil {
			return info.ModTime(), "by this machine's clock"
		}
	}
	return time.Time{}, "no witness has dated it"
}
